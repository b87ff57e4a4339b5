"""Noise cases: the built-in ones, and users' own in TOML."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from crowdbench.core.settings.shared import REAL, Group, Settings, parse_settings
from crowdbench.core.util.errors import InputError, plain
from crowdbench.core.util.files import read_toml

PAPER_CASES = ("IND-I", "IND-II", "IND-III", "IND-IV")
Cases = dict[str, tuple[Group, ...]]


class _Case(Settings):
    groups: tuple[Group, ...] = Field(min_length=1)


def parse_cases(tables: Mapping[str, Any]) -> Cases:
    cases = {}
    for name, table in tables.items():
        if plain(name) == REAL:
            raise InputError(f"The case name '{name}' is kept for real crowds.")
        if not isinstance(table, Mapping):
            raise InputError(f"'{name}' is not a case. Write each case as [NAME] followed by groups = [...].")
        groups = parse_settings(_Case, table, name).groups
        for group in groups:
            if group.leader and (group.leader > len(groups) or groups[group.leader - 1].leader):
                raise InputError(f"{name}: leader = {group.leader} must number a group that follows no one.")
        cases[name] = groups
    return cases


def builtin_cases() -> Cases:
    return parse_cases(read_toml(Path(__file__).with_name("cases.toml")))
