"""Update rules against torch's, rates and their schedules, and optimisers of a method's own."""

from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler

from crowdbench import InputError
from crowdbench.core.settings.presets import preset_settings
from crowdbench_methods.crowd_layer import CrowdLayer
from support.tiny import assert_resumes, random_crowd, start

TORCH = {
    "sgd": partial(torch.optim.SGD, momentum=0.9),
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "radam": torch.optim.RAdam,
}


def new_task(**settings):
    return start("major-vote", random_crowd(), **settings)[0].task


def rules(optimizer):
    return [
        (type(part).__name__, group["lr"], group["weight_decay"])
        for part in optimizer._parts
        for group in part.param_groups
    ]


@pytest.mark.parametrize("kind", [*TORCH, "SGD", "AdamW"])
def test_each_kind_steps_as_torchs_does(float64, kind):
    torch.manual_seed(0)
    ours = [torch.randn(size, requires_grad=True) for size in (3, 4)]
    theirs = deepcopy(ours)
    options = {"lr": 0.1, "weight_decay": 1e-8}
    pairs = (
        (ours, new_task().new_optimizer(ours, kind=kind, **options)),
        (theirs, TORCH[kind.lower()](theirs, **options)),
    )
    for step in range(24):
        for (steady, resting), optimizer in pairs:
            optimizer.zero_grad()
            # The gradients of the second are as small as epsilon, and it sits out some steps.
            (steady.sin().sum() + (1e-8 * resting.cos().sum() if step % 3 else 0)).backward()
            optimizer.step()
        torch.testing.assert_close(ours, theirs, atol=1e-11, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("kind", TORCH)
def test_sparse_updates_give_each_annotator_a_torch_optimiser_of_their_own(kind, dtype):
    task = new_task(optimizer=kind, lr=0.1, weight_decay=0.05, sparse_updates=True)
    table = task.new_annotator_table(torch.randn(5, 2, 3, dtype=dtype))
    rows = [row.clone().requires_grad_() for row in table.weight.detach()]
    own = [TORCH[kind]([row], lr=0.1, weight_decay=0.05) for row in rows]
    optimizer = task.new_optimizer(table.parameters())
    for who in ([0, 1, 1], [2], [0, 2, 0], [1, 3]) * 4:
        optimizer.minimize(table(torch.tensor(who)).sin().sum())
        for annotator in set(who):
            own[annotator].zero_grad()
            (who.count(annotator) * rows[annotator].sin().sum()).backward()
            own[annotator].step()
    torch.testing.assert_close(table.weight, torch.stack(rows))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"kind": "rmsprop"}, InputError, "sgd, adam, adamw, radam"),
        ({"kind": torch.optim.SGD}, InputError, "Unknown kind"),
        ({"lr": -1}, ValueError, "0 or more"),
    ],
)
def test_an_unknown_kind_or_a_negative_rate_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        new_task().new_optimizer([torch.zeros(1, requires_grad=True)], **options)


def test_a_new_optimiser_leaves_the_rates_of_the_others_and_may_have_a_rate_of_zero():
    task = new_task()
    first = task.new_optimizer([torch.zeros(1, requires_grad=True)])
    first.param_groups[0]["lr"] = 0.5
    second = task.new_optimizer([torch.zeros(1, requires_grad=True)], lr=0)
    assert (first.lr, second.lr) == (0.5, 0)


def test_radam_goes_on_from_the_state_that_format_2_first_held():
    ours, theirs = (torch.ones(3, requires_grad=True) for _ in range(2))
    unbroken, resumed = torch.optim.RAdam([theirs]), new_task().new_optimizer([ours], kind="radam")
    theirs.grad = ours.grad = torch.tensor([1.0, -2, 3])
    for _ in range(7):
        unbroken.step()
    ours.data.copy_(theirs)
    state = deepcopy(unbroken.state[theirs])
    old = {"mean": state["exp_avg"], "square": state["exp_avg_sq"], "step": state["step"], "age": 7}
    group = {"params": [0], "lr": 1e-3, "weight_decay": 0, "betas": (0.9, 0.999), "eps": 1e-8, "fused": True}
    resumed.load_state_dict({"parts": [{"state": {0: old}, "param_groups": [group]}]})
    unbroken.step(), resumed.step()
    assert torch.equal(ours, theirs)


class Own(CrowdLayer):
    annotator_defaults = {"optimizer": "adam", "lr": 0.03, "weight_decay": 0}


@pytest.mark.parametrize(
    ("method", "settings", "expected"),
    [
        (CrowdLayer, {}, ("SGD", 0.1, 0.2)),
        (CrowdLayer, {"annotator_optimizer": "adamw", "annotator_weight_decay": 0}, ("AdamW", 0.1, 0)),
        (Own, {}, ("Adam", 0.03, 0)),
        (Own, {"annotator_lr": 0.5, "annotator_optimizer": "radam"}, ("RAdam", 0.5, 0)),
    ],
)
def test_annotator_parameters_follow_the_user_then_the_method_then_the_backbone(method, settings, expected):
    training, _ = start(method, random_crowd(), optimizer="sgd", lr=0.1, weight_decay=0.2, **settings)
    assert rules(training.method.optimizer) == [("SGD", 0.1, 0.2), expected]


def test_a_group_overrides_the_call_which_overrides_the_run():
    task = new_task(lr=0.1, weight_decay=0.2)
    model = task.new_backbone()
    groups = [{"params": model.body.parameters()}, {"params": model.head.weight, "lr": 0.7, "kind": "sgd"}]
    assert rules(task.new_optimizer(groups, weight_decay=0.3)) == [("Adam", 0.1, 0.3), ("SGD", 0.7, 0.3)]


class Watched(CrowdLayer):
    def __init__(self, task, config):
        super().__init__(task, config)
        self.rates = []

    def update(self, batch):
        self.rates.append(self.optimizer.param_groups[0]["lr"])
        return super().update(batch)


def rates(method, **settings):
    training, _ = start(method, random_crowd(), **settings)
    for epoch in range(training.settings.epochs):
        training.run_epoch(epoch)
    return training.method.rates


def test_the_step_schedule_drops_after_epoch_forty_of_sixty():
    settings = preset_settings("paper", "cifar10n")["train"] | {"backbone": "mlp"}
    assert rates(Watched, **settings) == pytest.approx([0.01] * 40 + [0.001] * 20)


def test_the_warm_up_rises_step_by_step_beneath_the_schedule():
    seen = rates(Watched, lr=0.6, epochs=3, batch_size=3, warm_up=0.5, schedule="step")
    assert seen == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.6, 0.6] + [0.06] * 4)


SCHEDULERS = {
    "step": lambda optimizer: lr_scheduler.MultiStepLR(optimizer, [1, 3], 0.5),
    "one cycle": lambda optimizer: lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=9),
    "numpy": lambda optimizer: lr_scheduler.LambdaLR(optimizer, lambda epoch: np.cos(epoch / 5)),
    "sequence": lambda optimizer: lr_scheduler.SequentialLR(
        optimizer, [lr_scheduler.LinearLR(optimizer), lr_scheduler.CosineAnnealingLR(optimizer, 3)], [2]
    ),
}


def scheduled(scheduler, optimizer=None):
    class Scheduled(Watched):
        def __init__(self, task, config):
            super().__init__(task, config)
            if optimizer:
                self.optimizer = optimizer(self.parameters(), lr=task.lr)
            self.schedulers = [SCHEDULERS[scheduler](self.optimizer)]

        def end_epoch(self, epoch):
            self.schedulers[0].step()

    return Scheduled


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_scheduler_takes_over_from_the_runs_schedule_and_resumes(tmp_path, scheduler):
    settings = {"epochs": 5, "schedule": "cosine", "warm_up": 0.5, "sparse_updates": True}
    assert rates(scheduled(scheduler), **settings) == rates(
        scheduled(scheduler, torch.optim.Adam), **settings
    )
    assert_resumes(tmp_path, scheduled(scheduler), **settings)


def test_any_torch_optimiser_resumes_even_under_sparse_updates(tmp_path):
    assert_resumes(tmp_path, scheduled("step", torch.optim.RMSprop), epochs=4, sparse_updates=True)
