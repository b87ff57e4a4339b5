"""The result of `inspect_crowd`, laid out for a terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from crowdbench.core.util.wording import counted, listed, printable
from crowdbench.userdata.review.accuracy import ENOUGH_LABELS
from crowdbench.userdata.review.inspection import ranked_annotators, shortcuts
from crowdbench.userdata.review.permutation import LEVEL

_ROWS = 20
_BAR = 30


def print_inspection(found: dict[str, Any]) -> None:
    # Names come from users' files, so nothing in them may be taken for markup.
    console = Console(markup=False, emoji=False, highlight=False)
    block = "#" if console.options.ascii_only else "█"

    def section(title: str, header: Sequence[str] = (), rows: Iterable[Sequence[str]] = ()) -> None:
        console.print(f"\n{_printable(title, console)}")
        if rows := list(rows):
            table = Table(*(Column(name, overflow="fold") for name in header), box=None)
            for row in rows:
                table.add_row(*(_printable(cell, console) for cell in row))
            console.print(table)

    sizes = (counted(found[f"{noun}s"], noun) for noun in ("item", "annotator", "annotation"))
    console.print(f"{', '.join(sizes)}, {counted(found['classes'], 'class')}")
    for key, noun in (("unlabelled_items", "unlabelled item"), ("gold_items", "gold label")):
        if found[key]:
            console.print(counted(found[key], noun))

    per_item, workload = found["labels_per_item"], found["workload"]
    section(f"Labels per item: {_spread(per_item)}", ("labels", "items", ""), _histogram(per_item, block))
    section(
        f"Labels per annotator: {_spread(workload)}; Gini {workload['gini']:.2f}",
        ("labels", "annotators", ""),
        _histogram(workload, block),
    )
    balance = sorted(found["class_balance"], key=lambda row: -row["labels"])
    section(
        "Class balance" + _abridged(balance, "commonest and rarest"),
        ("class", "labels", "share"),
        ((row["class"], f"{row['labels']:,}", f"{row['share']:.1%}") for row in _ends(balance)),
    )
    alpha = found["krippendorff_alpha"]
    section(
        "Krippendorff's alpha: undefined; it needs items with two labels, and two classes among them"
        if alpha is None
        else f"Krippendorff's alpha: {alpha:.3f} (1 is full agreement, 0 that of chance)"
    )
    if (raw := found["raw_agreement"]) is not None:
        console.print(f"Raw agreement: {raw:.1%} (two annotators of an item give the same label)")
    if (ordinal := found["ordinal_alpha"]) is not None:
        line = (
            f"Ordinal alpha: {ordinal:.3f}, if the classes form the scale {listed(found['class_order'], 12)}"
        )
        console.print(_printable(line, console))
    section(f"Do annotators differ? {_verdict(found['annotators_differ'])}")

    if rated := ranked_annotators(found):
        note = _abridged(rated, "best and worst")
        if unranked := found["annotators"] - len(rated):
            note += f". Left out: {unranked:,} with under {ENOUGH_LABELS} labels that can be checked"
    else:
        rated = [row for row in found["annotator_accuracy"] if row["accuracy"] is not None]
        note = f". Not ranked, as nobody has {ENOUGH_LABELS} labels that can be checked"
        note += f" (the first {_ROWS} by name; --json has all)" if len(rated) > _ROWS else ""
        rated = rated[:_ROWS]
    basis = "against the gold labels" if found["gold_items"] == found["items"] else "estimated"
    section(
        f"Annotators' accuracy, {basis}{note}",
        ("annotator", "labels", "accuracy", "95% interval"),
        (
            (
                row["annotator"],
                f"{row['labels']:,}",
                f"{row['accuracy']:.0%}",
                f"{row['low']:.0%} to {row['high']:.0%}",
            )
            for row in _ends(rated)
        ),
    )
    if rated and found["gold_items"] < found["items"]:
        console.print("Mistakes that annotators share look like agreement, so estimates may be too high.")
    section(f"Likely spammers: {listed(found['likely_spammers'], _ROWS) or 'none found'}")
    section(
        "Most disputed items" + ("" if found["disputed_items"] else ": none"),
        ("item", "votes"),
        (
            (row["item"], ", ".join(f"{label} ({count})" for label, count in row["votes"].items()))
            for row in found["disputed_items"]
        ),
    )
    for shortcut in shortcuts(found):
        section(shortcut)


def _printable(text: str, console: Console) -> str:
    """Control characters would act on the terminal, and it may lack some letters."""
    return printable(text).encode(console.encoding, "backslashreplace").decode(console.encoding)


def _spread(counts: dict[str, Any]) -> str:
    return "min {min:,}, median {median:,.10g}, mean {mean:,.1f}, max {max:,}".format_map(counts)


def _histogram(counts: dict[str, Any], block: str) -> Iterable[tuple[str, str, str]]:
    tallest = max(part["count"] for part in counts["histogram"])
    for part in counts["histogram"]:
        span = f"{part['from']:,}" + (f" to {part['to']:,}" if part["to"] > part["from"] else "")
        yield span, f"{part['count']:,}", block * -(-_BAR * part["count"] // tallest)


def _ends(rows: list[Any]) -> list[Any]:
    return rows if len(rows) <= _ROWS else rows[: _ROWS // 2] + rows[-_ROWS // 2 :]


def _abridged(rows: list[Any], ends: str) -> str:
    return f" (the {_ROWS // 2} {ends}; --json has all)" if len(rows) > _ROWS else ""


def _verdict(test: dict[str, Any] | None) -> str:
    if test is None:
        return "Cannot be tested, as no item has two different labels."
    reliability = test["reliability_p_value"]
    figures = (
        f"p = {test['p_value']:.2g} from {test['permutations']:,} permutations "
        f"(reliability {'not testable' if reliability is None else f'{reliability:.2g}'}, "
        f"class preference {test['preference_p_value']:.2g})"
    )
    if test["p_value"] <= LEVEL:
        return f"Yes: {figures}. Methods that model annotators have something to learn."
    return f"No evidence of it: {figures}. Modelling annotators may well gain nothing."
