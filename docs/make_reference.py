"""Prints one part of the reference as Markdown: `python docs/make_reference.py commands|settings|python`.

`refresh.py` puts the parts into their pages. The words come from the help texts, the settings' descriptions and
the docstrings, so a correction belongs there.
"""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.metadata import distribution
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel

import crowdbench
from crowdbench.cli import app
from crowdbench.engine.config.dotted import SHARED

PACKAGE = Path(crowdbench.__file__).parent
TOPICS = {
    "Running experiments": "Grid Execution run_grid run_sweep tune run_suite pack_entry verify_entries",
    "Reading results": "make_leaderboard make_table write_report load_scores load_curves load_probabilities "
    "load_results Result",
    "Writing a method": "LossMethod CrowdMethod MethodConfig Search Added Stage Task Batch Annotations Backbone "
    "AnnotatorTable BatchMatrices Optimizer check_method Verdict",
    "Writing a data set": "DatasetSource Dataset dataset_from_tables DataSettings",
    "Reviewing and aggregating labels": "read_crowd ReadOptions TableOptions Crowd inspect_crowd write_review "
    "aggregate find_consensus dawid_skene Aggregator Evidence",
    "Training a classifier": "FileDataset CrowdClassifier",
    "Errors": "InputError",
}
"""Every public name, in the page's order."""
KEYWORDS = dict.fromkeys(["ReadOptions", "TableOptions"], "userdata.tables.options")
"""Classes that cannot be imported from `crowdbench`, but whose fields are keywords of its functions."""
INTERNAL = {
    "Annotations": "sparse_votes leading_votes select fingerprint",
    "Backbone": "forward",
    "BatchMatrices": "gradients",
    "CrowdMethod": "revision",
    "Dataset": "kind",
    "DatasetSource": "load_crowd origin",
    "FileDataset": "real_crowd offered_inputs identity load unlabelled_identity load_with_unlabelled load_crowd origin",
    "Grid": "files overridden for_methods",
    "LossMethod": "update predict",
    "Optimizer": "param_groups state add_param_group zero_grad step state_dict load_state_dict",
    "Result": "format revision encoder_revision",
    "Search": "kind values",
}
"""Members that only crowdbench calls, or that a base class describes. What the manual shows must keep working."""
BUILT_BY_CALLERS = {"CrowdClassifier", "FileDataset"}
"""The classes whose `__init__` is shown."""


def table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    headings = list(headings)
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def prose(text: str | None) -> str:
    """Plain text on one line, in which only backticks are markup."""
    parts = " ".join((text or "").split()).split("`")
    parts[::2] = [
        re.sub(r"--[a-z][a-z-]*|([*<\[])", lambda m: rf"\{m[1]}" if m[1] else f"`{m[0]}`", part)
        for part in parts[::2]
    ]
    return "`".join(parts)


def flag_row(flag: Any) -> tuple[str, str]:
    text = prose(flag.help)
    if isinstance(flag.show_default, str):
        text += f" Default: {prose(flag.show_default)}."
    if flag.param_type_name == "argument":
        return f"`{argument(flag)}`", text
    if flag.default is not None and flag.show_default is True and not flag.is_flag:
        text += f" Default: `{flag.default}`."
    if flag.envvar:
        text += f" Default: the variable `{flag.envvar}`."
    value = "" if flag.is_flag else f" {flag.metavar or 'VALUE'}"
    return ", ".join(f"`{name}{value}`" for name in (*flag.opts, *flag.secondary_opts)), text


def argument(flag: Any) -> str:
    name = (flag.metavar or flag.name.upper()).strip("[]")
    return name if flag.required else f"[{name}]"


def commands() -> Iterator[str]:
    """A section for each command, and one for each panel of flags that several commands share."""
    group: Any = typer.main.get_command(app)
    users: dict[str | None, dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, command in group.commands.items():
        for flag in command.params:
            users[flag.rich_help_panel][flag_row(flag)].append(name)
    shared = {
        panel: flags for panel, flags in users.items() if panel and any(names[1:] for names in flags.values())
    }
    titles = {panel: panel.partition(" (")[0] for panel in shared}

    for name, command in group.commands.items():
        arguments = [argument(flag) for flag in command.params if flag.param_type_name == "argument"]
        yield " ".join([f"### crowdbench {name}\n\n`crowdbench {name}", *arguments, "[FLAGS]`"])
        yield prose(command.help)
        if own := [flag_row(flag) for flag in command.params if flag.rich_help_panel not in shared]:
            yield table(["argument or flag", "meaning"], own)
        panels = dict.fromkeys(flag.rich_help_panel for flag in command.params)
        if links := [link(titles[panel]) for panel in panels if panel in shared]:
            yield f"Shared flags: {', '.join(links)}."

    yield "## Flags that commands share"
    for panel, flags in shared.items():
        everyone = [name for name in group.commands if any(name in names for names in flags.values())]
        remark = panel.removeprefix(titles[panel]).strip(" ()")
        yield f"### {titles[panel]}"
        yield f"For {code(everyone)}. {remark and prose(remark[0].upper() + remark[1:]) + '.'}".strip()
        rows = [
            (flag, text if names == everyone else f"{text} {scope(names, everyone)}")
            for (flag, text), names in flags.items()
        ]
        yield table(["flag", "meaning"], rows)


def scope(names: list[str], everyone: list[str]) -> str:
    others = [name for name in everyone if name not in names]
    return f"Not in {code(others)}." if len(others) < len(names) else f"Only in {code(names)}."


def link(heading: str) -> str:
    return f"[{heading}](#{re.sub(r'[^a-z_ -]', '', heading.lower()).replace(' ', '-')})"


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def setting_rows(prefix: str, model: type[BaseModel]) -> Iterator[tuple[str, str, str]]:
    for name, field in model.model_fields.items():
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        default = str(field.default)
        if field.default is None or isinstance(field.default, bool):
            default = default.lower()
        meaning = "; ".join(filter(None, [choices and f"one of {code(choices)}", prose(field.description)]))
        yield f"`{prefix}.{name}`", f"`{default}`", meaning


def settings() -> Iterator[str]:
    headings = ["setting", "default", "meaning"]
    for prefix, model in SHARED.items():
        yield f"### The {prefix} settings"
        yield table(headings, setting_rows(prefix, model))
    yield "### Each method's own settings"
    methods = distribution("crowdbench").entry_points.select(group="crowdbench.methods")
    yield table(
        headings,
        (row for name in sorted(methods.names) for row in setting_rows(name, methods[name].load().Config)),
    )


def docstring(node: ast.ClassDef | ast.FunctionDef) -> Iterator[str]:
    """Paragraphs stay as they are. An indented block of `name: text` entries becomes a table."""
    for paragraph in filter(None, (ast.get_docstring(node) or "").split("\n\n")):
        heading, _, block = paragraph.partition(":\n    ")
        if not block:
            yield paragraph
            continue
        entries = [entry.split(":", 1) for entry in re.split(r"\n    (?! )", block)]
        kind = {"Args": "argument", "Attributes": "attribute", "Raises": "raises"}.get(heading)
        if not kind:
            yield f"{heading}:"
        yield table(
            [kind or "attribute", "meaning"],
            ((code(names.split(", ")), prose(text)) for names, text in entries),
        )


def signature(name: str, function: ast.FunctionDef) -> str:
    """Without annotations, most of which name private types."""
    if any("property" in ast.unparse(decorator) for decorator in function.decorator_list):
        return name
    for parameter in ast.walk(function.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    return f"{name}({re.sub(r'^(self|cls)(, )?', '', ast.unparse(function.args))})"


def members(cls: ast.ClassDef) -> Iterator[tuple[str, str]]:
    """Methods, and the fields that the class's docstring does not list already."""
    listed = re.findall(r"\w+", " ".join(re.findall(r"(?m)^    ([\w, ]+):", ast.get_docstring(cls) or "")))
    hidden = {*INTERNAL.get(cls.name, "").split(), *listed}
    for node, after in zip_longest(cls.body, cls.body[1:]):
        if isinstance(node, ast.FunctionDef):
            name, shown, text = node.name, signature(node.name, node), ast.get_docstring(node)
        elif isinstance(node, ast.AnnAssign):
            name = shown = ast.unparse(node.target)
            if isinstance(node.value, ast.Constant):
                shown += f" = {ast.unparse(node.value)}"
            text = ast.literal_eval(after.value) if isinstance(after, ast.Expr) else None
        else:
            continue
        if not name.startswith("_") and name not in hidden:
            # A cell has no room for a table of arguments, so they run on as sentences.
            text = re.sub(r"(?m)^    (\w[\w, ]*):", lambda m: f"{code(m[1].split(', '))}:", text or "")
            text = prose(text.replace("Args:", ""))
            yield (f"`{shown}`", text) if len(shown) < 40 else (f"`{name}(...)`", f"`{shown}`: {text}")


def python() -> Iterator[str]:
    stub = ast.parse((PACKAGE / "__init__.pyi").read_text(encoding="utf-8"))
    modules = {node.names[0].name: node.module for node in stub.body if isinstance(node, ast.ImportFrom)}
    topics = {topic: names.split() for topic, names in TOPICS.items()}
    yield table(["for", "use"], ((topic, ", ".join(map(link, names))) for topic, names in topics.items()))
    for topic, names in topics.items():
        yield f"## {topic}"
        for name in names:
            path = PACKAGE.joinpath(*(modules | KEYWORDS)[name].split(".")).with_suffix(".py")
            definitions = ast.parse(path.read_text(encoding="utf-8")).body
            (node,) = (node for node in definitions if getattr(node, "name", None) == name)
            yield f"### {name}"
            if name in KEYWORDS:
                yield "This class is not imported. Give its fields as keywords."
            if name in BUILT_BY_CALLERS:
                (start,) = (member for member in node.body if getattr(member, "name", None) == "__init__")
                yield f"`{signature(name, start)}`"
            if isinstance(node, ast.FunctionDef):
                yield f"`{signature(name, node)}`"
            yield from docstring(node)
            if isinstance(node, ast.ClassDef):
                rows = dict(members(node))
                if described := [row for row in rows.items() if row[1]]:
                    yield table(["member", "meaning"], described)
                if others := [shown for shown, text in rows.items() if not text]:
                    yield f"{'Other members' if described else 'Members'}: {', '.join(others)}."


if __name__ == "__main__":
    (part,) = sys.argv[1:]
    print(*{"commands": commands, "settings": settings, "python": python}[part](), sep="\n\n")
