"""In under ten minutes on a GPU: the GPU tests, the steps' times, and the paper's recipe on Fashion-MNIST IND-I.

Training takes the time that is left. The same command again skips what has passed, and goes on from the last
epoch's checkpoint. The exit status is 1 if a part or a run failed. Needs pytest and hypothesis.
"""

import argparse
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from crowdbench import InputError, load_results, make_table
from crowdbench.engine.training.checkpoint import NAME as CHECKPOINT
from crowdbench.engine.training.devices import check_device, describe_environment

ROOT = Path(__file__).resolve().parents[2]
PASSED, FAILED, UNFINISHED = "passed", "failed", "unfinished"


@dataclass(frozen=True)
class Part:
    arguments: Sequence[object]
    """Of Python."""
    limit: float | None = None
    """The seconds after which a check has failed. A check that has passed is not repeated. Training has none."""


def make_parts(
    device: str, out: Path, step_flags: Sequence[str], run_flags: Sequence[str]
) -> dict[str, Part]:
    tests = "-m", "pytest", ROOT / "tests/engine/training/test_gpu.py", "-q", "-p", "no:cacheprovider"
    steps = ROOT / "benchmarks/speed/step_speed.py", "--device", device, "--batch-size", 128, "--rounds", 21
    run = "-m", "crowdbench", "run", *run_flags
    usual = {"--datasets": "fmnist", "--cases": "IND-I", "--preset": "paper", "--seeds": 1}
    usual |= {"--devices": device, "--out": out / "results", "--checkpoint-every": 0}
    # A repeated flag would add to the usual value, or be refused.
    given = {flag.partition("=")[0] for flag in run_flags}
    rest = [word for flag, value in usual.items() if flag not in given for word in (flag, value)]
    return {
        "tests": Part(tests, limit=240),
        "steps": Part([*steps, *step_flags], limit=90),
        "training": Part([*run, *rest]),
    }


def carry_out(part: Part, log: Path, seconds_left: float) -> str:
    """Killing a training is safe: its runs die with it, and a checkpoint is either whole or absent."""
    passed = log.with_suffix(".passed")
    if part.limit and passed.exists():
        return PASSED
    if seconds_left <= 0:
        return UNFINISHED
    limit = min(part.limit or seconds_left, seconds_left)
    with log.open("w" if part.limit else "a", encoding="utf-8") as file:
        try:
            command, unbuffered = [sys.executable, *map(str, part.arguments)], {"PYTHONUNBUFFERED": "1"}
            ended = subprocess.run(
                command, stdout=file, stderr=file, timeout=limit, env=os.environ | unbuffered
            )
        except subprocess.TimeoutExpired:
            print(f"\nStopped after {limit:.0f} s.", file=file)
            return FAILED if limit < seconds_left else UNFINISHED
    if ended.returncode:
        return FAILED
    if part.limit:
        passed.touch()
    return PASSED


def describe_runs(folder: Path) -> tuple[list[str], bool]:
    """Lines on the runs so far, and whether one has failed, which a training that was stopped cannot tell."""
    results = load_results(folder) if folder.is_dir() else []
    finished = [run for run in results if run.status == "finished"]
    lines = [f"- {run.spec.name} failed: {run.error}" for run in results if run.status == "failed"]
    lines += [f"- {run.spec.name} trained in {run.train_seconds:.0f} s." for run in finished]
    for path in sorted(folder.rglob(CHECKPOINT)):
        history = torch.load(path, map_location="cpu", mmap=True, weights_only=True)["history"]
        lines.append(
            f"- {path.parents[1].name} has a checkpoint after epoch {history['epochs']}, "
            f"at an accuracy of {100 * history['curve']['accuracy'][-1]:.2f}%."
            if history["epochs"]
            else f"- {path.parents[1].name} has a checkpoint in its first stages."
        )
    if finished:
        lines += ["", make_table(finished, format="markdown")]
    return lines, len(finished) < len(results)


def run_parts(parts: Mapping[str, Part], out: Path, deadline: float, device: str) -> int:
    """Write summary.md, and give the exit status. `deadline` is by `time.monotonic`."""
    out.mkdir(parents=True, exist_ok=True)
    states, lines = [], []
    for name, part in parts.items():
        log = out / f"{name}-{torch.device(device).type}.log"  # A pass on the CPU does not count for a GPU.
        print(f"The {name} part writes to {log}.", file=sys.stderr, flush=True)
        states.append(carry_out(part, log, deadline - time.monotonic()))
        lines += ["", f"## {name.capitalize()}: {states[-1]}"]
        if log.exists() and (part.limit or states[-1] == FAILED):
            last = log.read_text(encoding="utf-8", errors="replace").splitlines()[-15:]
            lines += ["", *(f"    {line}" for line in last)]
    runs, failed = describe_runs(out / "results")
    environment = describe_environment(torch.device(device)).model_dump_json()
    summary = "\n".join([f"# On {device}", "", f"    {environment}", *lines, "", "## Runs", "", *runs, ""])
    (out / "summary.md").write_text(summary, encoding="utf-8")
    print(summary)
    return int(failed or FAILED in states)


def main() -> None:
    started = time.monotonic()
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other flags, such as --methods or --data-dir, go to `crowdbench run`.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--out", type=Path, default=Path("gpu-run"), help="for the logs, results and summary.md"
    )
    parser.add_argument("--minutes", type=float, default=9, help="after which training stops")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--skip", action="append", default=[], choices=("tests", "steps", "training"))
    parser.add_argument("--step-flags", type=shlex.split, default=[], help="for step_speed.py, in quotes")
    arguments, run_flags = parser.parse_known_args()
    try:
        device = check_device(arguments.device)  # Or the tests would pass by skipping.
    except InputError as error:
        parser.error(str(error))
    parts = make_parts(device, arguments.out, arguments.step_flags, run_flags)
    parts = {name: part for name, part in parts.items() if name not in arguments.skip}
    sys.exit(run_parts(parts, arguments.out, started + 60 * arguments.minutes, device))


if __name__ == "__main__":
    main()
