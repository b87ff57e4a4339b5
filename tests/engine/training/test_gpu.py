"""The GPU path. The marked tests need a CUDA device."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from crowdbench import Execution, Grid, run_grid
from crowdbench.engine.plugins.registry import load_method, method_names
from crowdbench.engine.training.batches import Inputs
from crowdbench.engine.training.devices import describe_environment
from crowdbench.engine.training.randomness import own_randomness
from support.tiny import random_crowd, start

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
IMAGES = np.random.default_rng(0).integers(256, size=(12, 3, 8, 8), dtype=np.uint8)
STEPPING = [name for name in method_names() if not load_method(name).cls.own_learner]
# The log-determinant may wait for the device, depending on the solver that torch picks.
NEVER_WAITING = [name for name in STEPPING if not name.startswith(("geo-", "coin-"))]


class HostReads(TorchDispatchMode):
    """Records the operations whose result the host must wait for: values, and shapes that depend on values."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tags = set(function.tags) & {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        by_numbers = function is torch.ops.aten.index.Tensor and all(
            i is None or i.dtype != torch.bool for i in args[1]
        )
        if tags and not by_numbers:
            self.seen.append(str(function))
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("name", NEVER_WAITING)
def test_a_step_reads_no_value_back(name):
    training, batch = start(name, random_crowd(), IMAGES, backbone="cnn", optimizer="sgd")
    training.run_epoch(59)
    with HostReads() as reads:
        loss = training.method.update(batch)
        assert reads.seen == []
        loss.item()
    assert len(reads.seen) == 1


@pytest.mark.parametrize(
    ("capability", "precision", "override", "expected"),
    [
        ((9, 0), "highest", "", (False, True)),
        ((8, 0), "high", "", (True, True)),
        ((7, 5), "high", "", (False, False)),
        ((9, 0), "high", "0", (False, False)),
    ],
)
def test_the_environment_says_where_tf32_was_on(
    request, monkeypatch, capability, precision, override, expected
):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "a GPU")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    torch.set_float32_matmul_precision(precision)
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", override)
    tf32 = describe_environment(torch.device("cuda")).tf32
    assert (tf32.matrix_products, tf32.convolutions) == expected
    assert describe_environment(torch.device("cpu")).tf32 is None


def test_a_gpu_whose_driver_is_too_old_does_not_stop_work_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda _: pytest.fail("started CUDA"))
    before = torch.get_rng_state()
    with own_randomness():
        torch.rand(1)
    assert torch.equal(torch.get_rng_state(), before)


@needs_cuda
@pytest.mark.parametrize("name", NEVER_WAITING)
def test_a_step_never_waits_for_the_gpu(name):
    training, batch = start(name, random_crowd(), IMAGES, device="cuda", backbone="cnn", precision="bf16")
    training.run_epoch(59)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = training.method.update(batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.dtype == torch.float32
    assert loss.isfinite()


@needs_cuda
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", method_names())
def test_the_gpu_agrees_with_the_cpu(float64, monkeypatch, name, sparse):
    # The two devices' generators differ, so mixup's partners are drawn on the CPU for both.
    losses, randperm = [], torch.randperm
    monkeypatch.setattr(torch, "randperm", lambda count, device=None: randperm(count).to(device))
    for device in ("cpu", "cuda"):
        training, _ = start(name, random_crowd(), device=device, epochs=6, sparse_updates=sparse)
        losses.append([training.run_epoch(epoch) for epoch in range(3)])
    assert losses[0] == pytest.approx(losses[1], abs=1e-6)


@needs_cuda
def test_streamed_inputs_equal_resident_ones(monkeypatch):
    resident = Inputs(IMAGES, torch.device("cuda"), 128, 64)
    monkeypatch.setattr("crowdbench.engine.training.batches._fits", lambda *_: False)
    streamed = Inputs(IMAGES, torch.device("cuda"), 128, 64)
    torch.testing.assert_close(
        *(inputs.take(inputs.index(np.array([3, 1]))) for inputs in (resident, streamed))
    )


@needs_cuda
def test_a_compiled_ccc_step_agrees_with_an_eager_one():
    eager, compiled = (
        start("ccc", random_crowd(), IMAGES, device="cuda", backbone="cnn", compile=on)[0]
        for on in (False, True)
    )
    assert [compiled.run_epoch(59) for _ in range(2)] == pytest.approx(
        [eager.run_epoch(59) for _ in range(2)], abs=1e-2
    )


@needs_cuda
def test_two_runs_share_a_gpu(tmp_path):
    grid = Grid(methods="crowd-layer,ccc", cases="IND-IV", seeds=1, settings={"train.epochs": 12})
    for result in run_grid(grid, Execution(out=tmp_path, jobs=2, devices=["cuda:0"])):
        assert result.environment.hardware == torch.cuda.get_device_name(0)
        assert not result.environment.tf32.matrix_products
        assert result.curve["accuracy"][-1] > 0.8
