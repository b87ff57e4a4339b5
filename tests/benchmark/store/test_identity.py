"""A method's Config may grow without orphaning its runs, and a changed default still makes a new run."""

from typing import Annotated

import pytest

from crowdbench import Added, Grid, MethodConfig
from crowdbench.benchmark.runs.runner import plan_grid
from crowdbench.engine.training.config import restore_config
from crowdbench_methods.conal import CoNAL


def config_with(default):
    class Config(CoNAL.Config):
        sharpness: Annotated[float, Added(was=1.0)] = default

    return Config


@pytest.fixture
def planned(monkeypatch):
    def plan(config, **settings):
        monkeypatch.setattr(CoNAL, "Config", config)
        grid = Grid(methods="conal", cases="IND-I", seeds=1, preset="cpu", settings={"conal": settings})
        return plan_grid(grid)[0].spec

    return plan


def test_an_added_field_keeps_the_identity_only_at_the_value_that_it_was(planned):
    same, moved = config_with(1.0), config_with(2.0)
    before = planned(CoNAL.Config)
    assert planned(same).id == planned(moved, sharpness=1).id == before.id
    assert planned(moved).id == planned(same, sharpness=2).id != before.id
    assert planned(moved, sharpness=1).display.changed == {"conal.sharpness": 1.0}


def test_a_changed_default_of_an_old_field_makes_a_new_run(planned):
    class One(MethodConfig):
        size: int = 1

    class Two(MethodConfig):
        size: int = 2

    assert planned(One).id != planned(Two).id


def test_what_was_stored_without_the_field_gets_the_value_that_it_was_and_not_the_default():
    assert restore_config(config_with(2.0), {}).sharpness == 1.0
