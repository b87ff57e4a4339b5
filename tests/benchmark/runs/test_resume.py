"""A killed run, given again, ends exactly as if nothing had happened."""

import shutil
import zipfile
from types import SimpleNamespace

import pytest
import torch

from crowdbench.engine.training import checkpoint
from support.paths import FIXTURES
from support.rigging import Rig, by_method, run_arguments
from support.tiny import random_crowd, start

pytestmark = pytest.mark.slow

KILL = "signal SIGKILL"


def outcome(rig, out):
    result = rig.result(out)
    assert result.status == "finished", result.error
    return result.curve, result.selected_epoch, result.recovery, rig.last_predictions()


def check_resume(cli, folder, method, kills, *more):
    """Kills the run during each of these epochs, and gives the result in the end."""
    rig, whole, pieces = Rig(folder, "victim", method), folder / "whole", folder / "pieces"
    assert cli(*run_arguments(whole, rig), *more).status == 0
    assert rig.take_epochs() == [0, 1, 2, 3, 4]
    expected, first = outcome(rig, whole), 0

    for epoch in kills:
        killed = cli(*run_arguments(pieces, rig.order(KILL, epoch)), *more)
        assert killed.status == 1 and "SIGKILL" in killed.err
        assert rig.take_epochs() == list(range(first, epoch + 1))
        first = epoch
    resumed = cli(*run_arguments(pieces, rig), *more)

    assert resumed.status == 0 and f"after epoch {first}" in resumed.err
    assert rig.take_epochs() == list(range(first, 5))
    assert outcome(rig, pieces) == expected
    assert [path.name for path in rig.folder(pieces).iterdir()] == ["result.json"]
    return rig.result(pieces)


@pytest.mark.parametrize("method", ["crowdlab", "major-vote"])
def test_a_run_resumes_exactly(cli, tmp_path, method):
    check_resume(cli, tmp_path, method, [3])


def test_ccc_resumes_within_and_past_its_warm_up(cli, tmp_path):
    settings = ("--set", "victim.warm_up=2", "--set", "train.optimizer=sgd", "--set", "train.lr=0.05")
    result = check_resume(cli, tmp_path, "ccc", [1, 4], *settings)
    assert [purity is not None for purity in result.curve["meta_purity"]] == [False, False, True, True, True]


def test_sparse_updates_and_a_schedule_resume_exactly(
    cli,
    tmp_path,
):
    settings = ("--set", "train.sparse_updates=true", "--set", "train.schedule=cosine")
    check_resume(cli, tmp_path, "crowd-layer", [1, 2], *settings)


def test_a_version_2_checkpoint_resumes(tmp_path):
    """It was saved in CROWDLAB's second fold after two of its three epochs, with one of them in the average."""
    settings = {"epochs": 3, "optimizer": "radam", "lr": 0.1, "batch_norm": True, "average": 0.6}
    whole, resumed = (start("crowdlab", random_crowd(), **settings)[0] for _ in range(2))
    shutil.copy(FIXTURES / "checkpoint-v2.pt", tmp_path / "checkpoint.pt")
    checkpoint.Checkpoints(tmp_path, "run", every=0).restore(resumed)
    assert [len(list(training.run_stages())) for training in (whole, resumed)] == [20, 13]
    torch.testing.assert_close(resumed.method.out_of_fold, whole.method.out_of_fold, atol=1e-4, rtol=0)


def cut_off(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def zero_some_weights(path):
    with zipfile.ZipFile(path) as archive:
        tensors = [part for part in archive.infolist() if "/data/" in part.filename]
        weights = archive.read(max(tensors, key=lambda part: part.file_size))
    path.write_bytes(path.read_bytes().replace(weights, bytes(512) + weights[512:]))


@pytest.mark.parametrize("damage", [cut_off, zero_some_weights])
def test_a_damaged_checkpoint_is_named_and_the_run_starts_over(cli, tmp_path, damage):
    rig, out = Rig(tmp_path, "victim").order(KILL, 3), tmp_path / "out"
    cli(*run_arguments(out, rig))
    damage(path := rig.folder(out) / "checkpoint.pt")
    rig.take_epochs()

    again = cli(*run_arguments(out, rig, "major-vote"))

    assert again.status == 0 and f"{path} is damaged" in again.err
    assert rig.take_epochs() == [0, 1, 2, 3, 4]
    assert rig.result(out).curve == by_method(out)["major-vote"].curve


def test_a_checkpoint_from_a_newer_release_is_kept_until_forced(cli, tmp_path):
    rig, out = Rig(tmp_path, "victim").order(KILL, 3), tmp_path / "out"
    cli(*run_arguments(out, rig))
    path = rig.folder(out) / "checkpoint.pt"
    torch.save(torch.load(path) | {"format": checkpoint.FORMAT + 1}, path)
    rig.take_epochs()

    refused = cli(*run_arguments(out, rig))
    assert refused.status == 1 and "upgrade crowdbench" in refused.err and path.exists()

    assert cli(*run_arguments(out, rig), "--force").status == 0
    assert rig.take_epochs() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("save_seconds", "fewest", "most"), [(0.001, 190, 200), (2.0, 18, 21)])
def test_checkpoints_keep_their_interval_and_their_share_of_the_time(
    tmp_path, monkeypatch, save_seconds, fewest, most
):
    """2,000 epochs of a second: a save in ten if saving is quick, and about 40 s of saving if it is slow."""
    clock = SimpleNamespace(now=0.0, saves=0)
    monkeypatch.setattr(checkpoint, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def state_dict():
        clock.now += save_seconds
        clock.saves += 1
        return {}

    checkpoints = checkpoint.Checkpoints(tmp_path, "run", every=10)
    training = start("major-vote", random_crowd())[0]
    training.state_dict = state_dict
    for _ in range(2000):
        clock.now += 1
        checkpoints.save_if_due(training, checkpoint.History())
    assert fewest <= clock.saves <= most
