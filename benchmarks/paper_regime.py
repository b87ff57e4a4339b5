"""The tables of paper-regime.toml, with a row for the CrowdLayer whose annotator settings the crowd chose.

At each seed, the choice goes by the last epoch's agreement with the held-out crowd labels, as `tune` judges trials.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence

from crowdbench import Result, load_results, make_table
from crowdbench.benchmark.runs.job.selection import CRITERIA, best_by_mean_rank
from crowdbench.benchmark.store.spec import RunSpec

TAG, METHOD = "paper-regime", "crowd-layer"


def choose(candidates: Sequence[Result]) -> Result:
    return candidates[
        best_by_mean_rank({name: [run.curve[name][-1] for run in candidates] for name in CRITERIA})
    ]


def as_own_row(run: Result) -> Result:
    shared = {key: value for key, value in run.spec.display.changed.items() if not key.startswith(METHOD)}
    display = run.spec.display.model_dump() | {"method_title": "CrowdLayer, chosen rate", "changed": shared}
    spec = RunSpec(
        **run.spec.model_dump() | {"method": f"{METHOD}-chosen", "method_train": {}, "display": display}
    )
    return run.model_copy(update={"spec": spec, "id": spec.id})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results")
    parser.add_argument("--format", default="markdown")
    arguments = parser.parse_args()
    runs = [
        run for run in load_results(arguments.results) if run.spec.tag == TAG and run.status == "finished"
    ]
    if not runs:
        parser.error(f"{arguments.results} holds no finished run of {TAG}.toml")
    candidates = defaultdict[tuple[str, int], list[Result]](list)
    for run in sorted(runs, key=lambda run: (len(run.spec.method_train), run.id)):
        if run.spec.method == METHOD:
            candidates[run.spec.column_id, run.spec.seed].append(run)
    rows = [run for run in runs if not run.spec.method_train]
    for (_, seed), rivals in sorted(candidates.items()):
        chosen = choose(rivals)
        settings = ", ".join(f"{name} = {value:g}" for name, value in chosen.spec.method_train.items())
        print(f"- Of {len(rivals)} runs at seed {seed}, the crowd chose {settings or 'the defaults'}.")
        rows.append(as_own_row(chosen))
    for show in ("scores", "paired"):
        print(f"\n{make_table(rows, format=arguments.format, show=show)}")


if __name__ == "__main__":
    main()
