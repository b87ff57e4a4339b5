"""What an author needs between a first run and a paper: versions, variants, logged curves, LaTeX and references."""

import re
import shutil
import subprocess
from importlib.metadata import entry_points

import numpy as np
import pytest

from crowdbench import InputError, make_leaderboard, make_table, write_report
from crowdbench.benchmark.datasets.citations import BY_DATASET
from crowdbench.benchmark.report.compare.boards import Row, main_boards
from crowdbench.benchmark.report.compare.frame import tabulate
from crowdbench.benchmark.report.compare.scores import logged_scores
from crowdbench.benchmark.report.figures import plots, style
from crowdbench.benchmark.report.figures.confusions import confusion_figure
from crowdbench.benchmark.report.figures.looks import LOOKS, looks
from crowdbench.benchmark.report.references import bibliography
from crowdbench.benchmark.store.records import Confusions, GroupConfusions
from crowdbench.engine.plugins.lineup import METHOD_CITATIONS
from support.fake_results import entry, grid, markdown_tables, records, result, save, seeds, words


def ended(runs, when):
    return [run.model_copy(update={"ended": when}) for run in runs]


def means(runs, **options):
    return sorted(float(line["mean"]) for line in records(runs, rows="last", **options))


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(style, "finish", lambda figure, name, caption: figure.axes[0])


@pytest.mark.parametrize(
    ("old", "new"), [(("0+ff", 1), ("0+aa", 2)), (("9", 2), ("10", 1)), (("0+aa", None), ("0+11", 1))]
)
def test_the_newest_version_is_shown_whatever_its_score(old, new, caplog):
    runs = ended(seeds("mine", [90], method_version=old[0]), old[1])
    runs += ended(seeds("mine", [60], method_version=new[0]), new[1])
    assert means(runs) == [60] and means(runs, versions="all") == [60, 90]
    for text in (words(runs), caplog.text):
        assert f"mine is at version {new[0]}. `--versions all` also shows 1 older version." in text


def test_versions_of_unknown_age_or_under_other_tags_all_stay():
    runs = seeds("mine", [60], method_version="0+aa") + seeds("mine", [70], method_version="0+bb")
    assert means(runs + seeds("mine", [80], method_version="1+cc", tag="tuned")) == [60, 70, 80]


def test_runs_of_an_older_revision_are_never_pooled_with_newer_ones():
    old, new = seeds("mine", [10, 60])
    assert means([old, new.model_copy(update={"revision": 1})]) == [60]


def test_the_leaderboard_takes_the_newest_own_version_and_keeps_the_reference(reference):
    reference += entry("major-vote", 70, datasets=["music"])
    runs = ended(entry("mine", 90, datasets=["music"], method_version="0+ff"), 1)
    runs += ended(entry("mine", 60, datasets=["music"], method_version="0+aa"), 2)
    runs += entry("major-vote", 71, datasets=["music"], method_version="2")[:1]
    text = make_leaderboard(runs, datasets="music")
    assert "60.00" in text and "70.00" in text and "90.00" not in text and "1 older version" in text
    assert "90.00" in make_leaderboard(runs, datasets="music", versions="all")


def test_where_chooses_among_variants_and_leaves_other_methods(cli, tmp_path):
    runs = seeds("conal", [50]) + seeds("conal", [55], train={"lr": 0.1}, changed={"train.lr": 0.1})
    for percent, (a, b) in enumerate([(1, "x"), (1, "y"), (0.5, "x"), (0.5, "y")], 60):
        changed = {"mine.a": a} if a != 1 else {}
        runs += seeds("mine", [percent], config={"a": a, "b": b}, changed=changed)
    assert means(runs, where=["mine.a=5e-1"]) == [50, 55, 62, 63]
    assert means(runs, where=["mine.a=default", "mine.b=y", "train.lr=0.001"]) == [50, 61]
    assert means(runs, where=["mine.b=x,y", "train.lr=0.1"]) == [55]
    assert means(runs, where=["mine.b=x", "Mine.b=y"]) == means(runs, where=["mine.b=x,y"])
    assert "63.00" not in cli("table", save(tmp_path, runs), "--where", "mine.b=x").out
    for wrong, message in (
        ("mine.a=3", "These have 0.5, 1"),
        ("mine.c=1", "Unknown setting"),
        ("a", "NAME="),
    ):
        with pytest.raises(InputError, match=message):
            make_table(runs, where=[wrong])


def test_a_logged_curve_is_a_table_without_a_winner_and_a_figure(undrawn):
    runs = seeds("conal", [50, 50])
    for method, scale in (("ccc", 1e-5), ("mine", 2e-5)):
        curves = [{"log/kl": [None, 3 * scale, value * scale]} for value in (1, 2)]
        runs += [result(method, seed=seed, curves=own) for seed, own in enumerate(curves)]
    (table,) = markdown_tables(runs, score="log/kl", rows="last")
    assert [(name, *cells.values()) for (name, _), cells in table.items()] == [
        ("mine", "0.00003000±0.00001414"),
        ("CCC", "0.00001500±0.00000707"),
    ]
    with pytest.raises(InputError, match="no ranks"):
        make_table(runs, score="log/kl", show="ranks")
    with pytest.raises(InputError, match="Did you mean 'log/kl'"):
        make_table(runs, score="log/kll")
    (board,) = main_boards(tabulate(runs))
    axes = plots.curve_figure(board, board.columns[0], logged_scores(board.runs)["log/kl"])
    np.testing.assert_allclose(axes.lines[0].get_ydata(), [np.nan, 3e-5, 1.5e-5])


def test_estimated_confusions_stand_below_the_true_ones_of_the_same_crowd(undrawn):
    def run(method, seed, true, estimated):
        group = GroupConfusions.of("sym 0.3", 9, np.full((2, 2), true), np.full((2, 2), estimated))
        confusions = Confusions(class_names=["a", "b"], groups=[group])
        return result(method, seed=seed).model_copy(update={"confusions": confusions})

    runs = [run("conal", 0, 0.1, 0.9), run("conal", 1, 0.2, 0.4), run("mine", 1, 0.2, 0.6), result("ccc")]
    (board,) = main_boards(tabulate(runs))
    axes = confusion_figure(board, board.columns[0])
    assert [part.mean() for part in np.split(axes.images[0].get_array(), 3)] == pytest.approx([0.2, 0.4, 0.6])
    assert [label.get_text() for label in axes.get_yticklabels()] == ["True", "CoNAL", "mine"]


def test_a_plug_in_is_in_the_cost_figure_from_other_hardware_with_a_marker_of_its_own(undrawn):
    (board,) = main_boards(
        tabulate([result("major-vote", seconds=10), result("mine", seconds=30, hardware="laptop")])
    )
    axes = plots.cost_figure(board, board.columns[0])
    assert axes.lines[-1].get_xdata() == [3] and axes.figure.texts[-1].get_text() == "mine ≠"
    rows = [Row(name, "", name, False) for name in [*LOOKS, *(f"mine-{i}" for i in range(6))]]
    assert len({repr(look["marker"]) for look in looks(rows).values()}) == len(rows)


@pytest.mark.slow
def test_the_names_for_stored_runs_give_what_the_built_ins_declare():
    for group, by_name in (("crowdbench.methods", METHOD_CITATIONS), ("crowdbench.datasets", BY_DATASET)):
        built_in = [point for point in entry_points(group=group) if point.dist.name == "crowdbench"]
        declared = {point.name: point.load().citation for point in built_in if point.name in by_name}
        assert declared and declared.items() <= by_name.items()


@pytest.mark.slow
def test_the_report_writes_references_but_leaves_a_strangers(tmp_path, caplog):
    results = save(tmp_path / "results", [result(error="failed")])
    path = write_report(results, tmp_path / "out").with_name("references.bib")
    assert re.findall(r"@\w+\{(\w+)", path.read_text()) == ["xiao2017fashion", "zhang2024ccc"]
    path.write_text("mine")
    write_report(results, tmp_path / "out", force=True)
    assert path.read_text() == "mine" and "no bibliography" in caplog.text


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("bibtex")), reason="needs LaTeX")
@pytest.mark.slow
def test_a_two_column_paper_compiles_with_labels_a_bare_tabular_and_every_reference(tmp_path):
    runs = grid(("major-vote", "ccc"), ("fmnist",), epochs=3) + seeds("ccc", [1], method_version="0")
    floats = make_table(runs, format="latex") + make_table(runs, format="latex", show="ranks")
    printed = "\n".join(line for line in floats.splitlines() if not line.startswith("%"))
    assert "versions" in floats and not re.search("versions|Preset|mlp", printed)
    first, second = re.findall(r"\\label\{(.*?)\}", floats)
    bare = make_table(runs, format="tabular", cases="IND-I", rows="last")
    assert "caption" not in bare

    mine = result("mine@home")
    display = mine.spec.display.model_copy(update={"method_citation": "@misc{me,\n author={A}, title={B}}"})
    cited = [mine.model_copy(update={"spec": mine.spec.model_copy(update={"display": display})})]
    cited += [result(method) for method in METHOD_CITATIONS] + [result(dataset=name) for name in BY_DATASET]
    (tmp_path / "references.bib").write_text(references := bibliography(cited))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
        rf"Tables \ref{{{first}}} and \ref{{{second}}}, \cite{{me}}\nocite{{*}}"
        f"\n{floats}\\begin{{table}}\n{bare}\\end{{table}}"
        r"\bibliographystyle{plain}\bibliography{references}\end{document}"
    )
    latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper"]
    for command in (latex, ["bibtex", "paper"], latex, latex):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout
    assert not re.search("undefined|multiply defined|Overfull", done.stdout)
    assert (tmp_path / "paper.bbl").read_text().count(r"\bibitem") == references.count("\n@") > 25
