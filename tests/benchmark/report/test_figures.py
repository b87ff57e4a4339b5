import base64
import re
import tomllib
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.figure import Figure

from crowdbench.benchmark.report.compare.boards import main_boards
from crowdbench.benchmark.report.compare.entrants import make_roster
from crowdbench.benchmark.report.compare.frame import tabulate
from crowdbench.benchmark.report.compare.standings import Standings
from crowdbench.benchmark.report.compare.sweep_boards import sweep_boards
from crowdbench.benchmark.report.figures import plots as figures
from crowdbench.benchmark.report.figures import style, workloads
from crowdbench.benchmark.report.figures.leaderboard_plots import leaderboard_figures
from crowdbench.benchmark.report.figures.looks import LOOKS
from crowdbench.benchmark.report.page import write_report
from crowdbench.core.settings.suites import load_suite
from crowdbench.core.util.errors import InputError
from support.fake_results import entry, lifelike, result, save, seeds, sweep
from support.paths import ROOT


@pytest.fixture
def undrawn(monkeypatch):
    """Figure functions give their axes, without spending time on files."""
    monkeypatch.setattr(style, "finish", lambda figure, name, caption: figure.axes[0])


def sweep_axes(runs_by_value, axis="ccc.x"):
    runs = [run for own in runs_by_value.values() for run in own]
    (board,) = sweep_boards([sweep(axis, runs_by_value)], tabulate(runs))
    return figures.sweep_figure(board)


def test_a_sweep_draws_best_solid_and_last_dashed_within_their_bands(undrawn):
    def runs(value, top):
        return [
            result("ccc", [0.1, top + step, 0.5], seed=i, config={"x": value})
            for i, step in enumerate([0, 0.02, 0.04])
        ]

    axes = sweep_axes({40: runs(40, 0.8), 10: runs(10, 0.7)})
    best, last = axes.lines
    assert (best.get_linestyle(), last.get_linestyle()) == ("-", "--")
    np.testing.assert_allclose(best.get_xydata(), [[10, 72], [40, 82]])
    np.testing.assert_allclose(last.get_ydata(), [50, 50])
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1].round(6)) == {70, 74, 80, 84}


@pytest.mark.parametrize(
    ("values", "scale", "labels"),
    [
        ((10, 40, 160), "log", ["10", "40", "160"]),
        ((1, 3, 5, 7, 9), "linear", ["1", "3", "5", "7", "9"]),
        ((0, 0.25, 1, 2, 4), "linear", ["0", "\n0.25", "1", "2", "4"]),
        (("other", "own"), "linear", ["other", "own"]),
        ((None, 0.1), "linear", ["0.1", "null"]),
        ((7,), "linear", ["7"]),
    ],
)
def test_a_sweeps_axis_suits_its_values(undrawn, values, scale, labels):
    axes = sweep_axes({value: seeds("ccc", [70], config={"x": value}) for value in values})
    assert (axes.get_xscale(), [label.get_text() for label in axes.get_xticklabels()]) == (scale, labels)


def test_curves_purity_and_cost_plot_the_stored_numbers(undrawn):
    runs = [
        result("major-vote", [0.2, 0.4, 0.3], seconds=10),
        result("ccc", [0.5, 0.6, 0.7], seconds=30, curves={"meta_purity": [None, 0.8, 0.9]}),
        result("ccc", [0.7, 0.8, 0.9], seed=1, curves={"meta_purity": [None, 0.9, 1.0]}),
    ]
    (board,) = main_boards(tabulate(runs))
    curves = figures.curve_figure(board, board.columns[0], board.score)
    np.testing.assert_allclose(curves.lines[1].get_xydata(), [[1, 60], [2, 70], [3, 80]])
    assert [text.get_text() for text in curves.figure.texts] == ["MajorVote [1/2 seeds]", "CCC"]
    (purity,) = figures.curve_figure(board, board.columns[0], figures.PURITY).lines
    np.testing.assert_allclose(purity.get_ydata(), [np.nan, 85, 95])
    cost = figures.cost_figure(board, board.columns[0]).lines[-1]
    np.testing.assert_allclose(cost.get_xydata(), [[3, 80]])
    assert (
        purity.get_color() == cost.get_color() == curves.lines[1].get_color() != curves.lines[0].get_color()
    )


def test_every_built_in_method_has_its_own_colour_and_marker():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    own = [LOOKS[name] for name in project["entry-points"]["crowdbench.methods"]]
    assert len({colour for colour, _ in own}) == len({marker for _, marker in own}) == len(own)


@pytest.mark.parametrize("method", ["ccc", "mine"])
def test_variants_differ_in_colour_and_line_and_the_focus_is_marked(undrawn, method):
    runs = [result("major-vote"), result("other"), result(method, config={"a": 0})]
    runs += [result(method, config={"a": a}, changed={f"{method}.a": a}) for a in (1, 2, 3)]
    (board,) = main_boards(tabulate(runs))
    board.marked = method
    axes = figures.curve_figure(board, board.columns[0], board.score)
    variants = [line for line, row in zip(axes.lines, board.rows, strict=True) if row.method == method]
    assert len({line.get_color() for line in axes.lines}) == 6
    assert len({line.get_linestyle() for line in variants}) == 4
    assert [line for line in axes.lines if line.get_path_effects()] == variants
    bold = [text.get_weight() == "bold" for text in axes.figure.texts]
    assert bold == [row.method == method for row in board.rows]


def test_histograms_show_whole_real_crowds_and_both_schemes():
    real = {"dataset": "music", "case": "real"}
    thinned = result(crowd={"labels_per_item": 1}, **real)
    assert [own[0] for own in workloads.real_histograms([thinned, result(**real), result()])] == ["MUSIC"]
    assert workloads.real_histograms([thinned])[0][0] == "MUSIC, thinned to 1 per item"
    (_, edges, balanced), (_, _, beta) = workloads.simulated_histograms()
    assert sum(balanced) == sum(beta) == 250
    assert all(400 < edge < 750 for edge, count in zip(edges, balanced, strict=False) if count)
    assert np.argmax(beta) == 0 and edges[-1] > 2000


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.sources, self.text = set(), [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.update([tag, *(name for name, _ in attributes)])
        self.links += [value for name, value in attributes if name == "href" and tag == "a"]
        self.sources += [value for name, value in attributes if name == "src"]

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_the_report_is_self_contained_and_keeps_names_as_text(cli, tmp_path):
    name = '../_$\\oops$ <script>" onload="x'
    runs = [lifelike(m, seed, 6, dataset=name) for m in ("major-vote", "ccc", name) for seed in range(3)]
    runs.append(lifelike("max-mig", 0, 6, dataset="unwanted"))
    results = save(tmp_path / "results", [*runs, result("conal", [0.5] * 6, dataset=name, error=name)])
    done = cli("report", results, "--out", tmp_path / "out", "--datasets", name)
    assert (done.status, done.out.strip()) == (0, str(tmp_path / "out" / "index.html"))

    page = Page(tmp_path / "out" / "index.html")
    assert not page.tags & {"script", "onload"}
    assert f"seed 0: {name}" in page.text and "unwanted" not in page.text
    for heading in ("Paired differences", "Mean rank and cost", "test log loss", "Recovery of annotator"):
        assert heading in page.text
    files = sorted(path for path in (tmp_path / "out").rglob("*.p*"))
    assert sorted(tmp_path / "out" / link for link in page.links if link[0] != "#") == files
    assert [re.match("[a-z]+", path.name)[0] for path in files[::2]] == [
        "annotations",
        "cost",
        "curves",
        "purity",
    ]
    inlined = {base64.b64decode(source.removeprefix("data:image/png;base64,")) for source in page.sources}
    assert inlined == {path.read_bytes() for path in files[1::2]}


def test_figures_with_one_name_do_not_overwrite_each_other(tmp_path):
    drawings = [style.Drawing(name, "", name.encode(), b"", False) for name in ("a b", "A/B", "a-b-2")]
    assert [png.read_bytes() for _, png in style.save(drawings, tmp_path)] == [b"a b", b"A/B", b"a-b-2"]


def test_a_report_is_not_written_over_a_file(tmp_path):
    (tmp_path / "page.html").write_text("mine")
    with pytest.raises(InputError, match="a report is a folder"):
        write_report(save(tmp_path / "results", [result()]), tmp_path / "page.html")


@pytest.mark.parametrize("name", ["index.html", "figures/annotations-per-annotator.png"])
def test_a_report_replaces_no_file_of_a_strangers(tmp_path, name):
    results, theirs = save(tmp_path / "results", [result(error="failed")]), tmp_path / "out" / name
    theirs.parent.mkdir(parents=True)
    Figure(figsize=(1, 1)).savefig(theirs, format="png")
    before = theirs.read_bytes()
    with pytest.raises(InputError, match="is left alone"):
        write_report(results, tmp_path / "out")
    assert theirs.read_bytes() == before
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file()] == [theirs]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["index.html", "figures/annotations-per-annotator.pdf"])
def test_a_report_replaces_its_own_files_and_an_edited_one_only_by_force(cli, tmp_path, name):
    command = ("report", save(tmp_path / "results", [result(error="failed")]), "--out", tmp_path / "out")
    assert cli(*command).status == cli(*command).status == 0
    path = tmp_path / "out" / name
    path.write_bytes((written := path.read_bytes()) + b"my note")
    refused = cli(*command)
    assert refused.status == 2 and "--force" in refused.err and path.read_bytes().endswith(b"my note")
    assert cli(*command, "--force").status == 0 and path.read_bytes() == written


def test_the_leaderboards_figures_plot_its_numbers(undrawn):
    two = ["music", "labelme"]
    runs = entry("major-vote", 70, datasets=two) + entry("slow", 72, datasets=two, seconds=50)
    runs += entry("conal", lambda task, seed: 78 - 10 * (task == ("music", True)), datasets=two, seconds=20)
    runs += entry("abroad", 90, datasets=two, seconds=1, hardware="a faster machine")
    standings = Standings(make_roster(load_suite("real-1"), "default", runs, []), two, focus_method="slow")
    ratings, costs, gains = leaderboard_figures(standings)
    assert [label.get_text() for label in ratings.get_yticklabels()] == [
        "abroad",
        "CoNAL",
        "slow",
        "MajorVote",
    ]
    assert [line.get_xdata()[0] for line in ratings.lines[1:]] == list(standings.ranking["elo"])
    elo, margin = standings.ranking.iloc[1][["elo", "margin"]]
    assert list(ratings.collections[0].get_segments()[1][:, 0]) == [elo - margin, elo + margin]
    for labels in (ratings.get_yticklabels(), gains.get_yticklabels(), costs.figure.texts):
        assert [label.get_text().split()[-1] for label in labels if label.get_weight() == "bold"] == ["slow"]
    np.testing.assert_allclose(costs.lines[0].get_xydata(), [[1, 70], [2, 75.5]])
    np.testing.assert_allclose(gains.images[0].get_array(), [[20] * 4, [8, -2, 8, 8], [2] * 4])


@pytest.mark.slow
def test_the_report_opens_on_the_leaderboard_and_folds_the_rest(tmp_path, reference):
    reference += entry("major-vote", 70, datasets=["music"])
    results = save(tmp_path / "results", [result(error="failed"), *entry("mine", 75, datasets=["music"])])
    page = write_report(results, tmp_path / "out").read_text(encoding="utf-8")
    shown, _, folded = page.partition('<details class="section">')
    assert "<h1>Leaderboard of real-1, default track, on music only</h1>" in shown
    assert shown.count("<img") == 3 and shown.count("<table") == 2 and "MajorVote" in shown
    assert "Tasks of real-1/default" in folded and "Simulated crowds" in folded
