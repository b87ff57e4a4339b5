"""The SLURM launcher, against stand-ins for SLURM's programs and against submitit's local executor."""

import os
import pickle
import re
import sys
from types import SimpleNamespace

import psutil
import pytest

from crowdbench.benchmark.runs.launch import slurm
from crowdbench.benchmark.runs.launch.locks import try_lock, unlock
from crowdbench.benchmark.runs.launch.slurm_options import SlurmOptions
from support.rigging import Rig, by_method, run_arguments, wait_until

submitit = pytest.importorskip("submitit")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")]

PROGRAMS = {
    "sbatch": r"""
        [ -e "$here/refuse" ] && { cat "$here/refuse" >&2; exit 1; }
        id=$(($(cat "$here/last") + 1)); echo $id > "$here/last"; cp "$1" "$here/$id.sh"
        env > "$here/$id.env"
        top=$(sed -n 's/^#SBATCH --array=0-\([0-9]*\).*/\1/p' "$1")
        if [ -n "$top" ]; then seq -f "${id}_%g" 0 $top; else echo $id; fi >> "$here/queue"
        echo "Submitted batch job $id"
    """,
    "squeue": """
        [ -e "$here/down" ] && { echo "Unable to contact slurm controller" >&2; exit 1; }
        [ -n "$SQUEUE_PARTITION" ] || cat "$here/queue"
    """,
    "scontrol": 'cat "$here/config"',
    "srun": "exit 1",
}


def slurm_arguments(out, *methods, options=(), **more):
    flags = [part for option in options for part in ("--slurm", option)]
    return (*run_arguments(out, *methods, devices=None, **more), "--launcher", "slurm", *flags)


class Cluster:
    """A queue in a file. Between two looks at it, the launcher takes the next of `steps`, or gets Ctrl-C."""

    def __init__(self, folder):
        self.folder, self.out, self.steps = folder / "bin", folder / "out", []
        self.folder.mkdir()
        for name, body in PROGRAMS.items():
            (self.folder / name).write_text(f'#!/bin/sh\nhere=$(dirname "$0")\n{body}\n')
            (self.folder / name).chmod(0o755)
        for name, text in {"last": "0", "queue": "", "config": "MaxArraySize            = 1001"}.items():
            (self.folder / name).write_text(text)

    def sleep(self, seconds):
        if not self.steps:
            raise KeyboardInterrupt
        self.steps.pop(0)()

    def queue(self):
        return (self.folder / "queue").read_text().split()

    def cancel(self, job_id):
        (self.folder / "queue").write_text("".join(f"{job}\n" for job in self.queue() if job != job_id))

    def task(self, job_id):
        return pickle.loads((self.out / "slurm" / f"{job_id}_submitted.pkl").read_bytes()).function

    def run_all(self):
        for job_id in self.queue():
            try:
                self.task(job_id)()
            except SystemExit as failure:
                (self.out / "slurm" / f"{job_id}_0_log.out").write_text(str(failure))
            self.cancel(job_id)

    def flags(self, array):
        script = (self.folder / f"{array}.sh").read_text()
        return dict(re.findall(r"^#SBATCH --([\w-]+)=?(.*)$", script, re.MULTILINE))


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    cluster = Cluster(tmp_path)
    monkeypatch.setenv("PATH", f"{cluster.folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "time", SimpleNamespace(sleep=cluster.sleep))
    # These jobs run in the tests' own process, whose threads and logging must stay as they are.
    monkeypatch.setattr(slurm, "configure_process", lambda threads: None)
    monkeypatch.setattr(slurm, "_show_notices", lambda: None)
    return cluster


def test_options_reach_sbatch(cli, cluster):
    options = ["partition=long", "time=02:30:00", "cpus=3", "memory=8G", "throttle=2", "setup=module load x"]
    options += ["mail-type=END", "exclusive=true", "hold=false"]
    stopped = cli(*slurm_arguments(cluster.out, "major-vote", options=options, seeds=3))

    assert stopped.status == 130 and "The jobs go on" in stopped.err and "`scancel 1`" in stopped.err
    assert "CROWDBENCH_CACHE" in stopped.err and "GPU jobs" not in stopped.err
    assert cluster.flags(1) == {
        **{"array": "0-2%2", "partition": "long", "time": "150", "cpus-per-task": "3", "mem": "8G"},
        **{"mail-type": "END", "exclusive": "", "requeue": "", "signal": "USR2@30", "nodes": "1"},
        **{"job-name": "crowdbench", "open-mode": "append"},
        "output": f"{cluster.out}/slurm/%A_%a_0_log.out",
    }
    assert "\nmodule load x\n" in (cluster.folder / "1.sh").read_text()


def test_runs_inherit_nothing_from_a_job_that_submits_them(cli, cluster, monkeypatch):
    hidden = {"SLURM_JOB_ID": "7", "SLURM_MEM_PER_CPU": "1", "SBATCH_PARTITION": "other"}
    kept = {"SLURM_CONF": "/site/slurm.conf", "SBATCH_ACCOUNT": "lab"}
    for name, value in (hidden | kept).items():
        monkeypatch.setenv(name, value)
    cli(*slurm_arguments(cluster.out, "major-vote", options=["partition=long"]))
    seen = dict(
        re.findall(r"^(S(?:LURM|BATCH)_\w+)=(.*)$", (cluster.folder / "1.env").read_text(), re.MULTILINE)
    )
    assert seen == kept and (hidden | kept).items() <= os.environ.items()


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("90:30", 91), ("36:00:00", 2160), ("2-1", 2940), ("1-0:30", 1470), ("1-01:01:01", 1502)],
)
def test_times_are_read_as_sbatch_reads_them(text, minutes):
    assert SlurmOptions(time=text).time == minutes


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (("--slurm", "time=soon"), "slurm.time"),
        (("--slurm", "memory=8"), "such as 8G"),
        (("--slurm", "throttle=0"), "slurm.throttle"),
        (("--slurm", "job-name=mine"), "job-name cannot be changed"),
        (("--devices", "0"), "--slurm gpus="),
    ],
)
def test_bad_options_submit_nothing(cli, cluster, more, message):
    refused = cli(*slurm_arguments(cluster.out, "major-vote"), *more)
    assert refused.status == 2 and message in refused.err and cluster.queue() == []


def test_what_is_missing_is_named(cli, cluster, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    refused = cli(*slurm_arguments(cluster.out, "major-vote"))
    assert refused.status == 2 and "needs sbatch" in refused.err
    monkeypatch.setitem(sys.modules, "submitit", None)
    refused = cli(*slurm_arguments(cluster.out, "major-vote"))
    assert refused.status == 2 and "pip install submitit" in refused.err


@pytest.mark.parametrize(("file", "words"), [("refuse", "invalid partition"), ("down", "Unable to contact")])
def test_slurms_own_complaint_is_passed_on(cli, cluster, file, words):
    (cluster.folder / file).write_text("sbatch: error: invalid partition")
    refused = cli(*slurm_arguments(cluster.out, "major-vote"))
    assert refused.status == 2 and refused.err.count(words) == 1 and cluster.queue() == []


@pytest.mark.parametrize(
    ("more", "asked", "warned"),
    [
        (("--slurm", "gpus=1"), "1", True),
        (("--slurm", "gres=gpu:a100:1"), None, True),
        ((), "1", False),
    ],
)
def test_gpu_jobs_warn_of_the_cpu_preset_and_never_fall_back(cli, cluster, monkeypatch, more, asked, warned):
    monkeypatch.setattr(slurm, "available_devices", lambda: ["cpu"])
    cluster.steps = [cluster.run_all]
    ran = cli(*slurm_arguments(cluster.out, "major-vote", preset="cpu" if warned else "paper"), *more)
    assert cluster.flags(1).get("gpus-per-node") == asked and ("--preset paper" in ran.err) == warned
    assert ran.status == 1 and "torch finds none" in ran.err


@pytest.mark.parametrize(
    ("config", "jobs", "waits"),
    [
        ("MaxArraySize = 2", 1, [None, "afterany:1", "afterany:2"]),
        ("MaxArraySize = 1001\nSchedulerParameters = max_array_tasks=2", 4, [None, None, "afterany:1"]),
    ],
)
def test_large_grids_are_split_within_the_throttle(cli, cluster, config, jobs, waits):
    (cluster.folder / "config").write_text(config)
    cli(*slurm_arguments(cluster.out, "major-vote", seeds=5), "--jobs", jobs)
    assert cluster.queue() == ["1_0", "1_1", "2_0", "2_1", "3"]
    assert [cluster.task(job_id).job.spec.seed for job_id in cluster.queue()] == [0, 1, 2, 3, 4]
    assert cluster.flags(1)["array"] == f"0-1%{min(jobs, 2)}"
    assert [cluster.flags(array).get("dependency") for array in (1, 2, 3)] == waits


def test_a_second_command_submits_only_what_is_not_in_the_queue(cli, cluster, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "another")
    arguments = slurm_arguments(cluster.out, "major-vote", seeds=3)
    cli(*arguments)
    again = cli(*arguments, "--force")
    assert "3 runs are in the queue" in again.err and cluster.queue() == ["1_0", "1_1", "1_2"]

    cluster.cancel("1_1")
    cli(*arguments)
    assert cluster.queue() == ["1_0", "1_2", "2"] and cluster.task("2").job.spec.seed == 1

    cluster.steps = [cluster.run_all]
    ended = cli(*arguments)
    assert ended.status == 0 and "Submitted" not in ended.err and "MajorVote" in ended.out


def test_failed_and_vanished_jobs_are_reported_and_submitted_again(cli, cluster, tmp_path):
    rigs = [Rig(tmp_path, "raising").order("raise", 2), Rig(tmp_path, "cancelled"), Rig(tmp_path, "sound")]
    arguments = slurm_arguments(cluster.out, *rigs)
    cluster.steps = [lambda: cluster.cancel("1_1"), cluster.run_all]
    first = cli(*arguments)
    assert first.status == 1 and "2 of 3 runs failed" in first.err
    assert "raising seed 0: RuntimeError: the plug-in gave up" in first.err
    assert "cancelled seed 0: SLURM job 1_1 ended without a result" in first.err

    cluster.steps = [cluster.run_all]
    assert cli(*arguments).status == 0
    assert [rig.take_epochs() for rig in rigs] == [[0, 1, 2, 2, 3, 4], [0, 1, 2, 3, 4], [0, 1, 2, 3, 4]]


def test_a_controller_that_is_down_loses_no_job(cli, cluster):
    down = cluster.folder / "down"
    cluster.steps = [down.touch, down.touch, down.touch, down.unlink, cluster.run_all]
    ran = cli(*slurm_arguments(cluster.out, "major-vote"))
    assert ran.status == 0 and ran.err.count("still waiting") == 1 and not cluster.steps


def test_force_never_reports_the_result_that_it_was_to_replace(cli, cluster, tmp_path):
    rig = Rig(tmp_path, "one")
    arguments = slurm_arguments(cluster.out, rig)
    cluster.steps = [cluster.run_all]
    cli(*arguments)
    os.utime(
        rig.folder(cluster.out) / "result.json", (0, 0)
    )  # Jobs here take less than a coarse clock's tick.
    rig.order("raise", 2).take_epochs()

    cluster.steps = [cluster.run_all, lambda: None]
    failed = cli(*arguments, "--force")
    assert failed.status == 1 and str(cluster.out / "slurm" / "2_0_log.out") in failed.err

    cluster.steps = [cluster.run_all]
    assert cli(*arguments, "--force").status == 0
    assert rig.take_epochs() == [0, 1, 2, 0, 1, 2, 3, 4]


def test_a_job_waits_for_the_lock_and_leaves_a_finished_run_alone(cli, cluster, tmp_path):
    rig = Rig(tmp_path, "one")
    cli(*slurm_arguments(cluster.out, rig))
    lock = try_lock(cluster.task("1").job.folder)

    def finish_locally():
        assert rig.take_epochs() == []
        unlock(lock, finished=False)
        assert cli(*run_arguments(cluster.out, rig)).status == 0

    cluster.steps = [finish_locally]
    cluster.run_all()
    assert not cluster.steps and rig.take_epochs() == [0, 1, 2, 3, 4]


def test_a_node_that_cannot_see_the_prepared_data_says_so(cli, cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDBENCH_CACHE", str(cache := tmp_path / "cache"))
    cluster.steps = [lambda: cache.rename(tmp_path / "elsewhere"), cluster.run_all]
    ran = cli(*slurm_arguments(cluster.out, "major-vote"))
    assert ran.status == 1 and "set CROWDBENCH_CACHE to a shared folder" in ran.err


def test_a_pre_empted_job_is_requeued_and_resumes_exactly(cli, tmp_path, monkeypatch):
    rig, out, controllers = Rig(tmp_path, "one").order("signal SIGUSR2", 2), tmp_path / "out", []

    class Local(submitit.LocalExecutor):
        def submit_array(self, tasks):
            jobs = super().submit_array(tasks)
            controllers.extend(psutil.Process(int(job.job_id)) for job in jobs)
            return jobs

    def executor(folder, requeues):
        local = Local(folder, max_num_timeout=requeues)
        local.update_parameters(timeout_min=60)
        # The local executor wants a count here, where SLURM's takes None for no GPU.
        update = local.update_parameters
        local.update_parameters = lambda **given: update(**{k: v for k, v in given.items() if v is not None})
        return local

    def queued():
        return {str(one.pid) for one in controllers if one.is_running() and one.status() != "zombie"}

    monkeypatch.setattr(slurm, "_executor", executor)
    monkeypatch.setattr(slurm, "_queued", queued)
    monkeypatch.setattr(slurm, "_largest_array", lambda: 10)
    monkeypatch.setattr(slurm, "POLL_SECONDS", 0.1)
    ran = cli(*slurm_arguments(out, rig))
    wait_until(lambda: not queued(), "the job has ended")

    assert ran.status == 0 and rig.take_epochs() == [0, 1, 2, 2, 3, 4]
    (log,) = out.glob("slurm/*_log.out")
    assert "Requeued job" in log.read_text() and "after epoch 2" in log.read_text()
    cli(*run_arguments(out, "major-vote"))
    assert rig.result(out).curve == by_method(out)["major-vote"].curve
    assert rig.result(out).environment.threads == 1


def test_a_finished_run_is_submitted_again_for_what_it_should_keep(cli, cluster, tmp_path):
    rig = Rig(tmp_path, "one")
    arguments = slurm_arguments(cluster.out, rig)
    cluster.steps = [cluster.run_all]
    cli(*arguments)
    path = rig.folder(cluster.out) / "result.json"
    os.utime(path, (0, 0))
    stored = path.read_bytes()

    cluster.steps = [cluster.run_all]
    done = cli(*arguments, "--keep", "model,probabilities")
    assert done.status == 0, done.err
    assert path.read_bytes() == stored
    assert path.with_name("model.safetensors").exists() and path.with_name("probabilities.npz").exists()
