"""Tables as LaTeX floats for booktabs. With graphicx loaded too, they shrink to fit the page."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from statistics import median

from crowdbench.benchmark.report.tables.layout import Cell, Table
from crowdbench.core.util.wording import printable

LONG_CELL = 15
# Larger tables go on a page of their own, which LaTeX would otherwise put after the last page of text.
MOST_LINES_BESIDE_TEXT = 30

SYMBOLS = {
    **{character: f"\\{character}" for character in "&%#_{}"},
    # In text, these come from a bitmap font, which publishers refuse.
    "$": r"$\$$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    # Braced, so that they are never read as an option of the line break before them.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\`{}",
    '"': "''",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "≈": r"$\approx$",
    "≠": r"$\neq$",
    "≥": r"$\geq$",
    "…": r"\ldots{}",
    "–": r"\textendash{}",
    "—": r"\textemdash{}",
    "’": "'",
    **{
        letter: f"\\{name}{{}}"
        for letter, name in zip("ßøØæÆłŁ", ("ss", "o", "O", "ae", "AE", "l", "L"), strict=True)
    },
}
ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def as_latex(tables: Sequence[Table]) -> str:
    floats, taken = [], Counter[str]()
    for table in tables:
        stem = "-".join(re.findall(r"[a-z0-9]+", table.title.lower()))
        floats += [_comments(table.hints)] * bool(table.hints)
        for index, block in enumerate(table.split(_widths(table), table.paper_columns)):
            taken[stem] += 1
            floats.append(_float(block, f"tab:{stem}" + f":{taken[stem]}" * (taken[stem] > 1), index > 0))
    return "% Needs \\usepackage{booktabs,graphicx}\n" + "\n".join(floats)


def as_tabular(tables: Sequence[Table]) -> str:
    """Each table whole, for a float of the user's own. Its caption and notes are comments."""
    parts = [
        _comments([f"{table.title}. {table.caption_with_bold}", *table.notes, *table.hints])
        + "\n".join(_tabular(table))
        for table in tables
    ]
    return "% Needs \\usepackage{booktabs}\n" + "\n\n".join(parts) + "\n"


def _comments(texts: Sequence[str]) -> str:
    return "".join(f"% {escape(text)}\n" for text in texts)


def _widths(table: Table) -> list[int]:
    """Columns of long cells, such as intervals with their tests, count as two."""
    lengths = [len(cell.number + cell.mark) for line in table.lines for cell in line.cells if cell.spread]
    return [2 if lengths and median(lengths) > LONG_CELL else 1] * len(table.heads)


def escape(text: str) -> str:
    """Text that pdflatex prints with its default fonts. Other characters appear as their code points."""
    escaped = "".join(map(_character, unicodedata.normalize("NFC", printable(text))))
    return escaped.replace("--", "-{}-").replace("--", "-{}-")


def _character(character: str) -> str:
    if character in SYMBOLS or character.isascii():
        return SYMBOLS.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in ACCENTS:
        return f"\\{ACCENTS[accents[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def _cell(cell: Cell) -> str:
    text = re.sub(r"[+-](?=[0-9])", r"$\g<0>$", escape(cell.text))
    if cell.spread:
        text += rf"{{\scriptsize$\pm${cell.spread}}}"
    if cell.bold:
        text = rf"\textbf{{{text}}}"
    return text + (rf"\,{{\scriptsize {escape(cell.mark)}}}" if cell.mark else "")


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _tabular(table: Table) -> list[str]:
    blank = [""] * len(table.stubs)
    lines = [rf"\begin{{tabular}}[b]{{{'l' * len(blank)}{'c' * len(table.heads)}}}", r"\toprule"]
    if any(head.group for head in table.heads):
        spans = [rf"\multicolumn{{{len(own)}}}{{c}}{{{escape(group)}}}" for group, own in table.groups]
        first = len(blank) + 1
        rules = [
            rf"\cmidrule(lr){{{first + own[0]}-{first + own[-1]}}}" for group, own in table.groups if group
        ]
        lines += [_row(blank + spans), " ".join(rules)]
    lines.append(_row([*map(escape, table.stubs), *(escape(head.name) for head in table.heads)]))
    if any(head.detail for head in table.heads):
        lines.append(_row(blank + [rf"{{\scriptsize {escape(head.detail)}}}" for head in table.heads]))
    for section in table.sections:
        lines.append(r"\midrule")
        for index, line in enumerate(section):
            if index and line.labels[0] and not section[index - 1].labels[0]:
                lines.append(r"\addlinespace[2pt]")
            lines.append(_row([*map(escape, line.labels), *map(_cell, line.cells)]))
    return [*lines, r"\bottomrule", r"\end{tabular}%"]


def _float(table: Table, label: str, continued: bool) -> str:
    kind = "table*" if len(table.heads) > 3 else "table"
    placement = "tp" if len(table.lines) <= MOST_LINES_BESIDE_TEXT else "p"
    caption = f"{table.title}, continued." if continued else f"{table.title}. {table.caption_with_bold}"
    # A generous estimate of the lines that the caption and the notes take from the page.
    words = 3 + len(caption) // 60 + sum(1 + len(note) // 120 for note in table.notes)
    room = rf"\dimexpr\textheight-{min(words, 30)}\baselineskip\relax"
    notes = [rf"{escape(note)}\par" for note in table.notes]
    lines = [
        rf"\begin{{{kind}}}[{placement}]",
        rf"\caption{{{escape(caption)}}}\label{{{label}}}",
        r"\smallskip\centering\small\setlength{\tabcolsep}{3pt}",
        r"\providecommand{\resizebox}[3]{#3}",
        rf"\resizebox{{!}}{{\ifdim\height>{room}{room}\else\height\fi}}{{%",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        *_tabular(table),
        r"}}\par",
        *([r"\smallskip\scriptsize\raggedright", *notes] if notes else []),
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"
