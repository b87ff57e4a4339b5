"""RidgeConsensus without each of its parts, on the suite real-2: `python benchmarks/ridge_ablation.py`.

It keeps its runs in results/trials/, and prints mean test accuracy and log loss at seeds 0 and 1. The data sets whose
test accuracy shaped the method stand apart from the five that were scored only after its design was fixed.
"""

from pathlib import Path
from statistics import fmean

from crowdbench import Execution, Grid, run_suite

HELD_BACK = ("restaurants", "twitterpos", "emoji", "babe-llm", "chemprot-rules")
SEEDS = 2
VARIANTS = {
    "RidgeConsensus": ("ridge-consensus", {}),
    "without the move toward equal classes": ("ridge-consensus", {"ridge-consensus.balance": 0.0}),
    "without the ridge's rounds": ("ridge-consensus", {"ridge-consensus.rounds": 0}),
    "without the annotator model or rounds": ("ridge-consensus", {"ridge-consensus.annotator_model": False}),
    "RidgeSoftVote": ("ridge-soft-vote", {}),
    "RidgeVote": ("ridge-vote", {}),
    "MajorVote": ("major-vote", {}),
}


def main() -> None:
    print(
        "| Method | Accuracy, design sets | Accuracy, held back | Log loss, design sets | Log loss, held back |"
    )
    print("| :-- |" + " --: |" * 4)
    for name, (method, settings) in VARIANTS.items():
        grid = Grid(methods=method, settings=settings, seeds=SEEDS)
        runs = run_suite(grid, Execution(out=Path("results/trials")), suite="real-2")
        parts = [[run for run in runs if (run.spec.dataset in HELD_BACK) == held] for held in (False, True)]
        accuracy = [f"{100 * fmean(run.curve['accuracy'][-1] for run in part):.2f}" for part in parts]
        loss = [f"{fmean(run.curve['log_loss'][-1] for run in part):.3f}" for part in parts]
        print("|", " | ".join([name, *accuracy, *loss]), "|")


if __name__ == "__main__":
    main()
