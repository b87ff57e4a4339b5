import io
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from crowdbench.benchmark.report.leaderboard import make_leaderboard
from crowdbench.benchmark.report.text import make_table, print_table
from support.fake_results import entry, grid, markdown_tables, records, result, seeds

AWKWARD = r"[bold]*a*_b_ | <i>&amp; $x^2$ 50% #1 {\input} `c` ~é中"


def awkward_runs():
    named = {"dataset": AWKWARD, "case": AWKWARD, "tag": AWKWARD, "note": AWKWARD}
    return [result(AWKWARD, **named), result("ccc", error=f"{AWKWARD}\n\n# \x1b[2J", **named)]


def on_terminal(monkeypatch, capsys, runs, width):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": str(width)}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("TTY_COMPATIBLE", raising=False)
    print_table(runs)
    return capsys.readouterr().out


def test_the_top_score_is_bold_on_a_terminal_and_starred_in_a_pipe(monkeypatch, capsys):
    runs = seeds("ccc", [70, 72]) + seeds("conal", [60, 62])
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    print_table(runs)
    piped = capsys.readouterr().out
    assert "71.00±1.41*" in piped and "61.00±1.41*" not in piped and "\x1b" not in piped
    shown = on_terminal(monkeypatch, capsys, runs, 80)
    assert "\x1b[1m71.00±1.41\x1b[0m" in shown and "\x1b[1m61" not in shown and "*" not in shown


@pytest.mark.parametrize("width", [40, 80, 200])
def test_wide_tables_split_without_losing_a_number(monkeypatch, capsys, width):
    runs = grid(("major-vote", "ccc"), epochs=3)
    shown = re.sub(r"\x1b\[\dm", "", on_terminal(monkeypatch, capsys, runs, width))
    assert max(map(cell_len, shown.splitlines())) <= width
    expected = [f"{float(line['mean']):.2f}±{float(line['std']):.2f}" for line in records(runs)]
    assert sorted(re.findall(r"[\d.]+±[\d.]+", shown)) == sorted(expected)
    assert shown.count("Method") == {40: 8, 80: 2, 200: 1}[width]


def test_an_output_without_unicode_still_gets_its_table(monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr("sys.stdout", output)
    print_table(seeds("ccc", [70, 72]) + seeds("conal", [80, 82]))
    assert b"71.00+/-1.41" in output.buffer.getvalue() and b"-10.00" in output.buffer.getvalue()


def test_names_stay_text_in_the_terminal():
    text = make_table(awkward_runs())
    assert f"\n{AWKWARD}  Best" in text and "\x1b" not in text


def test_names_stay_text_in_markdown():
    (table,) = markdown_tables(awkward_runs())
    assert table[AWKWARD, "Last"] == {f"{AWKWARD} {AWKWARD}": "70.00"}
    runs = [*awkward_runs(), result(dataset="# 1", note="x"), result(dataset="1. a", note="x")]
    html = MarkdownIt().enable("table").render(make_table(runs, format="markdown"))
    assert set(re.findall(r"<(\w+)", html)) == {"p", "strong", "table", "thead", "tbody", "tr", "th", "td"}


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =1"])
def test_names_are_not_formulas_in_csv_and_numbers_stay_numbers(name):
    runs = seeds(name, [80], dataset=name) + seeds("ccc", [70], dataset=name)
    (line,) = records(runs, show="paired", rows=["last"])
    assert line["dataset"][0] == line["against"][0] == "'"
    assert line["difference"] == "-10"


def compile_latex(folder, body, packages="booktabs,graphicx"):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    preamble = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"
    (folder / "tables.tex").write_text(f"{preamble}\n{body}\\end{{document}}\n", encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "tables.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.slow
def test_every_method_in_eight_columns_fits_a_latex_page(tmp_path):
    log = compile_latex(tmp_path, make_table(grid(epochs=3), format="latex"))
    assert "(1 page," in log and "Overfull" not in log and "too large" not in log


@pytest.mark.slow
def test_every_kind_of_table_and_any_name_compiles_with_booktabs_alone(tmp_path):
    runs = grid(("major-vote", "ccc"), epochs=3)[1:] + awkward_runs()
    body = "".join(make_table(runs, format="latex", show=show) for show in ("paired", "ranks", "recovery"))
    body += r"\clearpage" + make_table(runs, format="latex", published=True, mark_ties=True)
    compile_latex(tmp_path, body, "booktabs")
    assert r"50\% \#1 \{\textbackslash{}input\}" in body and r"\'{e}{[}U+4E2D{]}" in body


@pytest.mark.slow
def test_the_leaderboard_keeps_names_as_text_and_compiles(tmp_path):
    two = ["music", "labelme"]
    runs = entry("major-vote", 70, datasets=two) + entry("=1+1", 60, datasets=["music"])
    runs += entry(AWKWARD + "\x1b", lambda task, seed: 68 + seed, datasets=two, hardware="other")
    options = {"datasets": two, "focus": AWKWARD + "\x1b"}
    assert "\x1b" not in make_leaderboard(runs, **options)
    assert "\n'=1+1," in make_leaderboard(runs, datasets="music", format="csv")
    assert "Overfull" not in compile_latex(tmp_path, make_leaderboard(runs, format="latex", **options))
