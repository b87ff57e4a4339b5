"""The classifiers that methods train: a `body` that makes features, and a linear `head`."""

import math
from difflib import get_close_matches
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

from crowdbench.core.settings.shared import TrainSettings
from crowdbench.core.util.errors import InputError, plain
from crowdbench.engine.training.memory import check_room

BACKBONES = ("mlp", "cnn", "lenet", "resnet18", "resnet34")


class Backbone(nn.Module):
    """`body`: inputs to (batch, features). `head`: features to (batch, classes) logits."""

    def __init__(self, body: nn.Module, head: nn.Linear) -> None:
        super().__init__()
        self.body = body
        self.head = head

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.head(self.body(inputs))
        return logits


class _InBfloat16(nn.Sequential):
    """Only the body drops its precision, so heads, losses and meta-gradients stay in float32."""

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, torch.bfloat16):
            features: Tensor = super().forward(inputs)  # type: ignore[no-untyped-call]
        return features.float()


def backbone_name(name: str) -> str:
    """The canonical spelling. `timm/resnet18` is timm's network, and `resnet18` the built-in one."""
    if plain(name) in BACKBONES:
        return plain(name)
    import timm

    bare = name.removeprefix("timm/")
    if timm.is_model(bare):
        return f"timm/{bare}"
    names = {plain(known): known for known in [*timm.list_models(), *BACKBONES]}
    if plain(bare) in names:
        return backbone_name(names[plain(bare)])
    hint = "".join(
        f" Did you mean '{names[near]}'?" for near in get_close_matches(plain(bare), names, 1, 0.5)
    )
    raise InputError(
        f"Unknown backbone '{bare}'.{hint} Choose from: {', '.join(BACKBONES)} or a timm model's name."
    )


class Dropout(nn.Dropout):
    """On a CPU, comparing uniform numbers with the rate takes half as long as torch's Bernoulli draws."""

    def forward(self, features: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1 and features.is_cpu):
            return super().forward(features)
        kept = 1 - self.p
        return features * torch.rand_like(features, dtype=torch.float64).lt_(kept).to(features.dtype).div_(
            kept
        )


class _BatchNorm(nn.BatchNorm1d):
    """One item has no variance, so a batch of one is normalised by the running statistics."""

    def forward(self, features: Tensor) -> Tensor:
        if len(features) > 1:
            return super().forward(features)
        assert self.running_mean is not None and self.running_var is not None
        # Copies, since another batch may change the statistics before this one's backward pass.
        mean, variance = self.running_mean.clone(), self.running_var.clone()
        return batch_norm(features, mean, variance, self.weight, self.bias, eps=self.eps)


def _mlp(shape: tuple[int, ...], settings: TrainSettings) -> tuple[nn.Module, int]:
    widths = (math.prod(shape), *settings.widths)
    layers: list[nn.Module] = [nn.Flatten()]
    if settings.input_dropout:  # Left out at 0, since saved models name their parameters by position.
        layers.append(Dropout(settings.input_dropout))
    for before, after in pairwise(widths):
        norm = [_BatchNorm(after)] if settings.batch_norm else []
        layers += [nn.Linear(before, after), *norm, nn.ReLU(), Dropout(settings.dropout)]
    return nn.Sequential(*layers), widths[-1]


def _cnn(shape: tuple[int, ...], settings: TrainSettings) -> tuple[nn.Module, int]:
    layers: list[nn.Module] = []
    for before, after in ((shape[0], 32), (32, 64), (64, 128)):
        convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
        layers += [convolution, nn.MaxPool2d(2, ceil_mode=True), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(settings.dropout)), 128


def _lenet(shape: tuple[int, ...], settings: TrainSettings) -> tuple[nn.Module, int]:
    """Two convolutions and a dense layer, which lets it learn labels by heart at a small cost."""
    layers: list[nn.Module] = []
    for before, after in ((shape[0], 16), (16, 32)):
        layers += [nn.Conv2d(before, after, 3, 2, padding=1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]
    width = 32 * math.prod(math.ceil(side / 4) for side in shape[1:])
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(width, 256), _BatchNorm(256), nn.ReLU()), 256


def _resnet(shape: tuple[int, ...], settings: TrainSettings) -> tuple[nn.Module, int]:
    from torchvision.models import get_model

    network = get_model(settings.backbone)
    if max(shape[1:]) <= 64:
        # The usual stem for small images: ImageNet's would shrink them fourfold before the first block.
        network.conv1, network.maxpool = nn.Conv2d(shape[0], 64, 3, padding=1, bias=False), nn.Identity()
    elif shape[0] != 3:
        network.conv1 = nn.Conv2d(shape[0], 64, 7, stride=2, padding=3, bias=False)
    network.fc = nn.Identity()
    return network, 512


def _timm(shape: tuple[int, ...], settings: TrainSettings) -> tuple[nn.Module, int]:
    import timm

    def create(**size: tuple[int, ...]) -> nn.Module:
        name = settings.backbone.removeprefix("timm/")
        return timm.create_model(name, settings.pretrained, num_classes=0, in_chans=shape[0], **size)  # type: ignore[arg-type]

    try:
        network = create(img_size=shape[1:])
    except TypeError:  # Only models with a fixed input size take one.
        network = create()
    with torch.no_grad():
        width = network.eval()(torch.zeros(1, *shape)).shape[1]
    return network.train(), width


def build_backbone(
    settings: TrainSettings, input_shape: tuple[int, ...], num_classes: int, device: torch.device
) -> Backbone:
    if settings.backbone == "mlp":
        widths = (math.prod(input_shape), *settings.widths, num_classes)
        weights = sum(before * after for before, after in pairwise(widths))
        check_room(weights, device, "The MLP", "Lower train.hidden or train.layers.")
    builders = {"mlp": _mlp, "cnn": _cnn, "lenet": _lenet, "resnet18": _resnet, "resnet34": _resnet}
    body, width = builders.get(settings.backbone, _timm)(input_shape, settings)
    if settings.precision == "bf16":
        body = _InBfloat16(body)
    backbone = Backbone(body, nn.Linear(width, num_classes)).to(device)
    if len(input_shape) == 3 and device.type != "mps":
        backbone.to(memory_format=torch.channels_last)
    if settings.compile:
        from torch._functorch import config

        # CCC goes backward twice through one forward pass, so the first may not reuse its buffers.
        config.donated_buffer = False
        backbone.body.compile()
    return backbone
