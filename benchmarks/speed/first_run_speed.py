"""The bare `crowdbench run` into an empty folder, against an earlier commit's. The clock includes the imports."""

import argparse
import statistics
import time
from functools import partial
from pathlib import Path

from sides import RELEASED, Side, old_and_new
from timing import interleave, ratio

from crowdbench import load_results


def trained_since(started: float, folder: Path) -> list[tuple[str, int]]:
    """Each run's name and epochs, but for any that ended earlier and was only found. Old results have no time."""
    fresh = [result for result in load_results(folder) if (result.ended or started) >= started]
    return sorted((result.spec.name, len(result.curve["loss"])) for result in fresh)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags, such as --seeds 1, go to both sides' `crowdbench run`."
    )
    parser.add_argument("--against", default=RELEASED, metavar="COMMIT")
    parser.add_argument("--rounds", type=int, default=1)
    arguments, flags = parser.parse_known_args()
    folders: list[tuple[float, Path]] = []

    def run(side: Side) -> None:
        folders.append((time.time(), side.python("-m", "crowdbench", "run", *flags)[0]))

    with old_and_new(arguments.against) as sides:
        contenders = {name: partial(run, side) for name, side in sides.items()}
        seconds = interleave(contenders, arguments.rounds, uncounted=0)
        trained = [trained_since(started, folder / "results") for started, folder in folders]
    if not trained[0] or any(runs != trained[0] for runs in trained):
        raise SystemExit(f"The sides did not train the same runs: {[len(runs) for runs in trained]}.")
    for name, times in seconds.items():
        print(f"{name}: {len(trained[0])} runs trained in {statistics.median(times):.1f} s")
    print(f"{ratio(seconds, 'old', 'new'):.2f} x as fast")


if __name__ == "__main__":
    main()
