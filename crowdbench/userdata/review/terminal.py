"""The result of `inspect_crowd`, laid out for a terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

from crowdbench.core.util.terminal import Printer
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.review.annotators import ENOUGH_LABELS
from crowdbench.userdata.review.permutation import LEVEL

_ROWS = 20
_BAR = 30
_MEASURES = {
    "agreement": ("agreement", "Annotators' agreement with the consensus"),
    "audit": ("accuracy", "Annotators' accuracy on the audit"),
    "truth": ("accuracy", "Annotators' accuracy against the true labels"),
}


def print_inspection(found: dict[str, Any]) -> None:
    printer = Printer()
    block = "#" if printer.console.options.ascii_only else "█"

    def section(title: str, header: Sequence[str] = (), rows: Iterable[Sequence[str]] = ()) -> None:
        printer.line()
        printer.line(title)
        printer.table(header, rows)

    sizes = (counted(found[f"{noun}s"], noun) for noun in ("item", "annotator", "annotation"))
    printer.line(f"{', '.join(sizes)}, {counted(found['classes'], 'class')}")
    for key, noun in (("unlabelled_items", "unlabelled item"), ("gold_items", "gold label")):
        if found[key]:
            printer.line(counted(found[key], noun))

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
        printer.line(f"Raw agreement: {raw:.1%} (two annotators of an item give the same label)")
    if (ordinal := found["ordinal_alpha"]) is not None:
        printer.line(
            f"Ordinal alpha: {ordinal:.3f}, if the classes form the scale {listed(found['class_order'], 12)}"
        )
    section(f"Do annotators differ? {_verdict(found['annotators_differ'])}")

    if accuracy := found["consensus_accuracy"]:
        section(
            f"Consensus accuracy, from an audit of {counted(found['audited_items'], 'item')}: "
            f"{accuracy['estimate']:.1%} (95% interval {_interval(accuracy)})"
        )
        classes = sorted(found["class_proportions"].items(), key=lambda pair: -pair[1]["estimate"])
        section(
            "True class proportions" + _abridged(classes, "commonest and rarest"),
            ("class", "proportion", "95% interval"),
            ((name, f"{row['estimate']:.1%}", _interval(row)) for name, row in _ends(classes)),
        )

    rated = [row for row in found["annotator_accuracy"] if row["checked"] >= ENOUGH_LABELS]
    if rated := sorted(rated, key=lambda row: -row["accuracy"]):
        note = _abridged(rated, "best and worst")
        if unranked := found["annotators"] - len(rated):
            note += f". Left out: {unranked:,} with under {ENOUGH_LABELS} labels that can be checked"
    else:
        rated = [row for row in found["annotator_accuracy"] if row["accuracy"] is not None]
        note = f". Not ranked, as nobody has {ENOUGH_LABELS} labels that can be checked"
        note += f" (the first {_ROWS} by name; --json has all)" if len(rated) > _ROWS else ""
        rated = rated[:_ROWS]
    measure, title = _MEASURES[found["accuracy_basis"]]
    section(
        title + note,
        ("annotator", "labels", "checked", measure, "95% interval"),
        (
            (
                row["annotator"],
                f"{row['labels']:,}",
                f"{row['checked']:,}",
                f"{row['accuracy']:.0%}",
                _interval(row, 0),
            )
            for row in _ends(rated)
        ),
    )
    if measure == "agreement":
        printer.line(
            "Agreement is not accuracy: errors that annotators share stay hidden until you give --audit."
        )
    groups = "; ".join(listed(group, _ROWS) for group in found["annotator_groups"][:_ROWS])
    section(f"Groups that err together, each counted as one annotator: {groups or 'none found'}")
    section(f"Likely spammers: {listed(found['likely_spammers'], _ROWS) or 'none found'}")
    section(
        "Most disputed items" + ("" if found["disputed_items"] else ": none"),
        ("item", "votes"),
        (
            (row["item"], ", ".join(f"{label} ({count})" for label, count in row["votes"].items()))
            for row in found["disputed_items"]
        ),
    )


def _interval(row: dict[str, Any], decimals: int = 1) -> str:
    return f"{row['low']:.{decimals}%} to {row['high']:.{decimals}%}"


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
    if sampled := test["sampled_items"]:
        figures += f", on {counted(sampled, 'disputed item')} drawn at random"
    if test["p_value"] <= LEVEL:
        return f"Yes: {figures}. Methods that model annotators have something to learn."
    return f"No evidence of it: {figures}. Modelling annotators may well gain nothing."
