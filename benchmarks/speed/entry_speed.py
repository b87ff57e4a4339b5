"""An author's whole entry to the suite, for a copy of CrowdLayer in a file of its own, from start to end."""

import argparse
import inspect
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import planned_jobs

from crowdbench import Grid
from crowdbench.core.settings.suites import STANDARD, load_suite
from crowdbench_methods import crowd_layer


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags, such as --seeds 1, go to `crowdbench run`."
    )
    parser.add_argument("--tracks", default="default")
    parser.add_argument("--empty-cache", action="store_true", help="include the encoding of the inputs")
    parser.add_argument("--datasets", default=",".join(load_suite(STANDARD).datasets))
    parser.add_argument("--jobs", default="2")
    arguments, flags = parser.parse_known_args()
    if not arguments.empty_cache:
        planned_jobs(Grid(methods="major-vote", datasets=arguments.datasets, seeds=1, preset=STANDARD))
    source = inspect.getsource(crowd_layer).replace("class CrowdLayer(", "class MyMethod(")
    command = [
        sys.executable,
        "-m",
        "crowdbench",
        "run",
        "--suite",
        STANDARD,
        "--methods",
        "mine.py:MyMethod",
    ]
    command += ["--datasets", arguments.datasets, "--jobs", arguments.jobs, *flags]
    for track in arguments.tracks.split(","):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "mine.py").write_text(source, encoding="utf-8")
            cache = {"CROWDBENCH_CACHE": str(Path(folder, "cache"))} if arguments.empty_cache else {}
            started = time.perf_counter()
            subprocess.run(
                [*command, "--track", track],
                cwd=folder,
                env=os.environ | cache,
                check=True,
                stdout=subprocess.DEVNULL,
            )
            minutes = (time.perf_counter() - started) / 60
            runs = len(list(Path(folder).rglob("result.json")))
        print(f"{track} track: {minutes:.2f} minutes for {runs} runs, trials included", flush=True)


if __name__ == "__main__":
    main()
