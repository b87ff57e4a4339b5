"""The check that `tune` can use a method's search space."""

from contextlib import suppress
from dataclasses import replace

from crowdbench.benchmark.check.behaviour import trains
from crowdbench.benchmark.check.problems import BRIEF
from crowdbench.benchmark.check.subject import Failure, Subject
from crowdbench.core.util.errors import InputError
from crowdbench.engine.config.resolve import canonical_name
from crowdbench.engine.training.loop import Diverged
from crowdbench.engine.training.search import Search

# An irrational step, so that a range of floats does not land on whole numbers alone.
PLACES = (0.0, *(step * 0.5**0.5 % 1 for step in range(1, 31)), 1 - 1e-9)


def search_space_is_valid(subject: Subject) -> None:
    method, space = subject.method, dict[str, Search]()

    def at(place: float) -> Subject:
        values = {name: search(place) for name, search in space.items()}
        return replace(subject, settings={**subject.settings, **values})

    try:
        for name, search in method.cls.search_space.items():
            if not isinstance(search, Search):
                raise Failure(f"search_space['{name}'] is a {type(search).__name__}, not a Search.")
            space[canonical_name(f"{method.name}.{name}", [method])] = search
        for place in PLACES:
            at(place).spec(BRIEF)
    except InputError as error:
        raise Failure(str(error)) from None
    for end in (PLACES[0], PLACES[-1]) if space else ():
        # Tuning takes divergence as a verdict on the settings, and stops at any other error.
        with suppress(Diverged):
            trains(at(end), BRIEF)
