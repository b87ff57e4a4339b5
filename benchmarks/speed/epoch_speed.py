"""A MajorVote epoch with the MLP on Fashion-MNIST, against a bare loop and a torchvision DataLoader loop."""

import argparse
import statistics
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from timing import interleave, ratio, simulated_crowd, start
from torch import Tensor
from torchvision import datasets, transforms

from crowdbench import DataSettings
from crowdbench.core.settings.presets import preset_settings
from crowdbench.core.util.files import data_folder
from crowdbench.engine.features.scaling import Scaling
from crowdbench.engine.plugins.registry import load_dataset_source
from crowdbench.engine.training.devices import keep_freed_memory


def torchvision_dataset(images: np.ndarray, labels: np.ndarray, scaling: Scaling) -> datasets.FashionMNIST:
    """torchvision's own class, over the same images written in its file format."""
    with tempfile.TemporaryDirectory() as root:
        raw = Path(root, "FashionMNIST", "raw")
        raw.mkdir(parents=True)
        for part in ("train", "t10k"):
            for name, array in (("images-idx3", images[:, 0]), ("labels-idx1", labels.astype(np.uint8))):
                header = np.array([2048 + array.ndim, *array.shape], dtype=">u4")
                (raw / f"{part}-{name}-ubyte").write_bytes(header.tobytes() + array.tobytes())
        normalise = transforms.Normalize(scaling.mean.item() / 255, scaling.std.item() / 255)
        return datasets.FashionMNIST(root, transform=transforms.Compose([transforms.ToTensor(), normalise]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    keep_freed_memory()
    torch.set_num_threads(1)

    data = load_dataset_source("fmnist").load(data_folder(), DataSettings())
    assert data.train_labels is not None
    scaling, settings = Scaling.measure(data.train_inputs), preset_settings("cpu", "fmnist")["train"]
    pixels, size = scaling.apply(data.train_inputs, flat=True), settings["batch_size"]
    training = start("major-vote", simulated_crowd(len(pixels), 250), pixels, **settings)
    network = training.task.new_backbone()
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    inputs, labels = torch.from_numpy(pixels), torch.tensor(data.train_labels)
    loader = torch.utils.data.DataLoader(
        torchvision_dataset(data.train_inputs, data.train_labels, scaling), size, True
    )

    def loop(batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        for batch, targets in batches:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(batch), targets).backward()
            optimizer.step()

    def resident() -> None:
        loop((inputs.index_select(0, rows), labels[rows]) for rows in torch.randperm(len(inputs)).split(size))

    contenders = {"ours": lambda: training.run_epoch(0), "bare": resident, "loader": lambda: loop(loader)}
    seconds = interleave(contenders, rounds)
    print(f"epoch: {statistics.median(seconds['ours']):.3f} s")
    print(f"{ratio(seconds, 'ours', 'bare'):.2f} x the bare loop")
    print(f"{ratio(seconds, 'loader', 'ours'):.1f} x as fast as the DataLoader loop")


if __name__ == "__main__":
    main()
