"""Hovy et al., "Learning Whom to Trust with MACE", NAACL 2013, by variational inference."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from crowdbench import Aggregator, Evidence
from crowdbench_aggregators.arrays import Floats, expected_log, softmax

ROUNDS = 50
KNOWING_PRIOR, GUESS_PRIOR = 0.5, 10.0


@dataclass
class MACE(Aggregator):
    """Each annotator either knows the answer or guesses by a habit of their own (Hovy et al. 2013)."""

    uses_class_shares = True

    starts: int = 10
    """The fit with the highest likelihood is kept."""

    def infer(self, evidence: Evidence) -> Floats:
        fits = (self._fit(evidence, start) for start in range(self.starts))
        return max(fits, key=lambda fit: fit[0])[1]

    def _fit(self, evidence: Evidence, start: int) -> tuple[float, Floats]:
        """The log-likelihood, up to a constant, and the beliefs from one random start."""
        crowd = evidence.annotations
        log_prior = 0 if evidence.class_shares is None else np.log(evidence.class_shares)
        shape = crowd.num_annotators, crowd.num_classes
        answers, cells = (
            owner * crowd.num_classes + crowd.labels for owner in (crowd.annotators, crowd.items)
        )

        def tally(weights: Floats | None = None) -> Floats:
            """(annotators, classes) sums over the labels."""
            return np.bincount(answers, weights, shape[0] * shape[1]).reshape(shape).astype(float)

        # `modes` holds each annotator's chances of guessing and of knowing, and `habits` what they guess.
        draws = (evidence.rng.uniform(1, 2.5, (shape[0], width)) for width in (2, shape[1]))
        modes, habits = (draw / draw.sum(axis=1, keepdims=True) for draw in draws)
        given = tally()
        for done in range(ROUNDS + 1):
            evidence.progress(start + done / (ROUNDS + 1), self.starts)
            guess, know = modes[:, :1] * habits, modes[:, 1:]
            # A label has the chance `guess` under every class, and `know` more under its own.
            scores = crowd.vote_counts(np.log1p(know / guess).ravel()[answers]) + log_prior
            beliefs = evidence.pin(softmax(scores))
            known = tally(beliefs.ravel()[cells]) * know / (guess + know)
            guessed = given - known
            modes = np.exp(expected_log(KNOWING_PRIOR + np.column_stack([guessed.sum(1), known.sum(1)])))
            habits = np.exp(expected_log(GUESS_PRIOR + guessed))

        of_gold = scores[np.arange(len(scores)), evidence.gold]
        of_items = np.where(evidence.gold >= 0, of_gold, logsumexp(scores, axis=1))
        return float(of_items.sum() + (given * np.log(guess)).sum()), beliefs
