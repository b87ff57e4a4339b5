"""How often the leaderboard's 95% intervals hold the true Elo, in a simulation: python benchmarks/elo_coverage.py

Methods of known strength play ten games on each data set, as in a suite. A part of a method's luck is shared by
all games of a data set. The true ratings are those that 20,000 such data sets give, without the penalty.
"""

import numpy as np

from crowdbench.benchmark.report.compare import elo

GAMES, TRIALS = 10, 500
# A logistic Elo curve has this standard deviation for each of two players, in log-odds.
LUCK = np.pi / np.sqrt(6)


def play(methods: int, sets: int, shared: float, chance: np.random.Generator) -> elo.Floats:
    """(sets, methods, methods) wins of methods whose strengths span 500 Elo points, like those of real-1."""
    by_set, by_game = chance.normal(size=(sets, methods, 1)), chance.normal(size=(sets, methods, GAMES))
    luck = LUCK * (np.sqrt(shared) * by_set + np.sqrt(1 - shared) * by_game)
    scores = np.linspace(0, 500, methods)[:, None] / elo.POINTS + luck
    return (scores[:, :, None] > scores[:, None]).sum(axis=-1).astype(float)


def coverage(methods: int, sets: int, shared: float, trials: int = TRIALS) -> float:
    """Over all methods but the weakest, which is the anchor."""
    chance = np.random.default_rng([methods, sets])
    truth = elo.rate(sum(play(methods, 1000, shared, chance).sum(axis=0) for _ in range(20)), 0)
    covered = []
    for _ in range(trials):
        wins = play(methods, sets, shared, chance)
        covered.append(np.abs(elo.rate(wins.sum(axis=0), 0) - truth)[1:] <= elo.margins(wins, 0)[1:])
    return float(np.mean(covered))


if __name__ == "__main__":
    counts = (3, 5, 10, 20)
    print(
        f"| methods | luck shared within a data set | {' | '.join(f'{sets} data sets' for sets in counts)} |"
    )
    print("| --: " * (2 + len(counts)) + "|")
    for methods in (3, 8, 25):
        for shared in (0.3, 0.8):
            found = " | ".join(f"{coverage(methods, sets, shared):.1%}" for sets in counts)
            print(f"| {methods} | {shared:.0%} | {found} |")
