"""Checks of how a method trains and predicts."""

import traceback
from collections.abc import Sequence

import numpy as np

from crowdbench.benchmark.check.outputs import SHOWN_ITEMS, curve, first_difference, next_outputs
from crowdbench.benchmark.check.problems import BRIEF, IMAGES, PLAIN, SPARSE_UPDATES, Problem
from crowdbench.benchmark.check.subject import DEVICE, Failure, Subject, start
from crowdbench.benchmark.runs.job.job import train_and_score
from crowdbench.engine.training.checkpoint import Checkpoints, History
from crowdbench.engine.training.method import CrowdMethod, Stage

LEAST_ACCURACY = 0.9
ROUNDING = 1e-4
"""Kernels sum in another order at another batch size; bfloat16 rounds far more."""
BFLOAT16_ROUNDING = 2e-2


def starts(subject: Subject) -> None:
    job, constructor = subject.job(PLAIN), subject.method.cls.__init__
    try:
        start(job)
    except (TypeError, AttributeError) as error:
        # A wrong signature, or no call of the base's __init__, fails outside the author's own lines.
        code = constructor.__code__
        entered = any(frame.f_code is code for frame, _ in traceback.walk_tb(error.__traceback__))
        if entered or constructor.__module__ == CrowdMethod.__module__:
            raise
        raise Failure(
            f"{type(error).__name__}: {error} ({code.co_filename}, line {code.co_firstlineno})"
        ) from error


def trains_its_stages(subject: Subject) -> None:
    training, _ = start(subject.job(PLAIN))
    stages = training.method.first_stages()
    if not (isinstance(stages, Sequence) and all(isinstance(stage, Stage) for stage in stages)):
        raise Failure("first_stages must return a list of Stage objects.")
    for _ in training.run_stages():
        if (now := len(training.method.first_stages())) != len(stages):
            raise Failure(f"first_stages gave {len(stages)} stages at first, and {now} later.")


def trains(subject: Subject, problem: Problem) -> None:
    """The problem's epochs go through, with outputs of the right form after each."""
    curve(*start(subject.job(problem)))


def repeats(subject: Subject) -> None:
    job = subject.job(PLAIN)
    if difference := first_difference(curve(*start(job)), curve(*start(job))):
        raise Failure(f"Two runs at one seed differ in {difference}.")


def resumes(subject: Subject, problem: Problem) -> None:
    job = subject.job(problem)
    epochs = job.spec.training.epochs
    stops = {
        done: Checkpoints(job.out / str(done), job.spec.id, every=0)
        for done in sorted({1, 2, epochs // 2, epochs - 1})
        if 0 < done < epochs
    }
    places = {stop: (done, f"after epoch {done}") for done, stop in stops.items()}
    training, test = start(job)
    for pause, _ in enumerate(training.run_stages()):
        # A stage pauses when it is built, after each of its epochs, and when it has ended.
        if pause in (1, epochs + 1, epochs + 3):
            stop = Checkpoints(job.out / f"stages-{pause}", job.spec.id, every=0)
            stop.save_if_due(training, History())
            places[stop] = 0, "among its first stages"
    unbroken = []
    for epoch in range(epochs):
        unbroken.append(next_outputs(training, test, epoch))
        if epoch + 1 in stops:
            stops[epoch + 1].save_if_due(training, History(epoch + 1))
    if subject.method.cls.own_learner:  # Its only epoch is its last, so what is restored must just predict.
        training, state = start(job)[0], training.state_dict()
        training.load_state_dict(state)
        if not np.array_equal(training.predict(test, SHOWN_ITEMS), unbroken[-1]["predictions"]):
            raise Failure("Rebuilt from its state_dict, the method predicts differently.")
    for stop, (done, place) in places.items():
        training, test = start(job)
        if stop.restore(training).epochs != done:
            raise Failure("The checkpoint cannot be read back: it may hold only tensors and plain values.")
        if difference := first_difference(unbroken[done:], curve(training, test, done), done):
            raise Failure(f"A run resumed {place} differs from an unbroken one in {difference}.")


def resumes_everywhere(subject: Subject) -> None:
    for problem in (PLAIN, IMAGES, SPARSE_UPDATES):
        resumes(subject, problem)


def predicts_items_apart(subject: Subject) -> None:
    # The CNN brings batch normalisation, and the MLP dropout.
    for problem in (BRIEF, IMAGES):
        training, test = start(subject.job(problem))
        together = curve(training, test)[-1]["predictions"]
        pieces = np.split(SHOWN_ITEMS, [1, 2, 5])
        apart = np.concatenate([training.predict(test, rows) for rows in pieces])
        allowed = BFLOAT16_ROUNDING if training.settings.precision == "bf16" else ROUNDING
        if (gap := np.abs(together - apart).max()) > allowed:
            raise Failure(
                f"An item's probabilities move by up to {gap:.2g} when it is predicted in another batch."
            )


def learns(subject: Subject, problem: Problem) -> None:
    job = subject.job(problem)
    accuracy = train_and_score(job, DEVICE).curve["accuracy"][-1] or 0.0
    if accuracy < LEAST_ACCURACY:
        raise Failure(
            f"Test accuracy is {accuracy:.1%} after {job.spec.training.epochs} epochs, and must reach "
            f"{LEAST_ACCURACY:.0%}: the {problem.classes} classes lie far apart, and "
            f"{1 - problem.error:.0%} of the labels are right."
        )
