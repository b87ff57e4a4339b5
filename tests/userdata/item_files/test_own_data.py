import csv
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from crowdbench.benchmark.store.results import load_results
from crowdbench.cli.file_options import FileOptions, InputOptions
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.errors import InputError
from crowdbench.userdata.item_files.dataset import FileDataset, joined_data
from crowdbench.userdata.label_files.reader import read_crowd
from crowdbench.userdata.label_files.truth import add_truth
from support.paths import ROOT

CLASSES = np.array(["cat", "dog", "owl"])
TRUTH = np.arange(120) % 3
IDS = np.array([f"i{item:03}" for item in range(120)])
RNG = np.random.default_rng(0)
VALUES = (3 * np.eye(3)[TRUTH] + RNG.normal(size=(120, 3))).round(3)
ANSWERS = np.where(RNG.random((120, 3)) < 0.7, TRUTH[:, None], RNG.integers(3, size=(120, 3)))


def votes(count=90, ids=IDS, classes=CLASSES):
    """A simulated crowd of three on the first items."""
    rows = [(ids[item], f"w{who}", classes[ANSWERS[item, who]]) for item in range(count) for who in range(3)]
    return pd.DataFrame(rows, columns=["item", "annotator", "label"])


def features(ids=IDS, **more):
    return pd.DataFrame({"id": ids, "a": VALUES[:, 0], "b": VALUES[:, 1], "c": VALUES[:, 2], **more})


def truth(items=slice(None), classes=CLASSES):
    return pd.DataFrame({"item": IDS[items], "label": classes[TRUTH[items]]})


def load(source, **settings):
    return source.load(Path(), DataSettings(**settings))


def lines(path, values):
    path.write_text("".join(f"{value}\n" for value in values))
    return path


def paint(folder, names):
    """The n-th image has the colour n."""
    for shade, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (12, 10), (shade,) * 3).save(folder / name, "PNG")
    return folder


def crowd_of(ids):
    return pd.DataFrame({"item": ids, "annotator": "w", "label": np.resize(["x", "y"], len(ids))})


def test_rows_are_joined_by_id_and_truth_without_votes_is_the_test_set():
    shuffled = features().sample(frac=1, random_state=0).reset_index(drop=True)
    source = FileDataset(
        votes(), [shuffled[:50], shuffled[50:].iloc[:, ::-1].reset_index(drop=True)], truth()
    )
    data = load(source)
    assert (source.has_test_set, source.has_true_labels, source.input_kind) == (True, True, "features")
    assert np.array_equal(data.train_inputs, VALUES[:90]) and np.array_equal(data.test_inputs, VALUES[90:])
    assert np.array_equal(data.train_labels, TRUTH[:90]) and np.array_equal(data.test_labels, TRUTH[90:])
    assert np.array_equal(data.annotations.labels, ANSWERS[:90].ravel())


def test_a_quarter_of_annotated_truth_is_the_test_set_and_loses_its_votes():
    source = FileDataset(votes(120), features(), truth(slice(100)))
    data = load(source)
    place = {tuple(row): item for item, row in enumerate(VALUES)}
    train, test = ([place[tuple(row)] for row in rows] for rows in (data.train_inputs, data.test_inputs))
    assert len(test) == 25 and max(test) < 100 and sorted(train + test) == list(range(120))
    assert np.array_equal(data.test_labels, TRUTH[test])
    assert np.array_equal(data.annotations.labels, ANSWERS[train].ravel())
    assert not source.has_true_labels and "25 were withheld" in source.note


@pytest.mark.parametrize("known", [slice(40), slice(115, 120)])
def test_too_little_truth_gives_no_accuracy(known):
    source = FileDataset(votes(), features(), truth(known))
    assert not source.has_test_set and "too few" in source.note
    assert load(source).test_inputs is None and len(load(source).train_inputs) == 90


def test_items_without_any_label_are_given_on_request_and_never_copy_a_test_item(tmp_path):
    table = features()
    table.loc[118:, ["a", "b", "c"]] = VALUES[[0, 90]]
    source = FileDataset(votes(), table[::-1].reset_index(drop=True), truth(slice(110)))
    data = source.load_with_unlabelled(Path(), DataSettings())
    assert np.array_equal(data.unlabelled_inputs, VALUES[110:118]) and load(source).unlabelled_inputs is None
    fewer = FileDataset(votes(), table[:110], truth(slice(110)))
    assert fewer.identity() == source.identity()
    assert source.unlabelled_identity() and not fewer.unlabelled_identity()
    assert not len(fewer.load_with_unlabelled(Path(), DataSettings()).unlabelled_inputs)

    folder = paint(tmp_path, ["a.png", "b.png", "c.png"])
    images = FileDataset(crowd_of(["a", "b"]), folder).load_with_unlabelled(Path(), DataSettings())
    assert images.unlabelled_inputs[:, 0, 0, 0].tolist() == [2]
    (folder / "broken.png").write_text("no image")
    assert len(load(FileDataset(crowd_of(["a", "b"]), folder)).train_inputs) == 2


def test_identity_follows_the_content_alone(tmp_path):
    def identity(crowd=None, table=None, known=None):
        parts = zip((crowd, table, known), (votes(), features(), truth()), strict=True)
        return FileDataset(*(usual if part is None else part for part, usual in parts)).identity()

    features()[::-1].to_csv(tmp_path / "f.csv", index=False, sep=";", decimal=",")
    assert identity(table=tmp_path / "f.csv", crowd=votes()[::-1].reset_index(drop=True)) == identity()
    changed = [votes(), features(), features(), truth(), truth()]
    changed[0].loc[0, "label"] = "owl" if changed[0].loc[0, "label"] != "owl" else "cat"
    changed[1].loc[0, "a"] += 1e-9
    changed[2].loc[119, "a"] += 1e-9
    changed[3].loc[0, "label"] = changed[4].loc[119, "label"] = "dog"
    roles = ["crowd", "table", "table", "known", "known"]
    assert (
        len({identity(), *(identity(**{role: part}) for role, part in zip(roles, changed, strict=True))}) == 6
    )


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("class", VALUES[:, 0]),
        ("Ground Truth", TRUTH),
        ("species", 10 - 2 * TRUTH),
        ("w1", ANSWERS[:, 1]),
        ("patient_id", RNG.integers(1000, size=120)),
        ("serial", RNG.permutation(120) + 500),
        ("colour", CLASSES[TRUTH]),
        ("blank", np.nan),
    ],
)
def test_labels_and_ids_are_never_features(name, column, caplog):
    source = FileDataset(votes(), features(**{name: column}), truth())
    assert np.array_equal(load(source).train_inputs, VALUES[:90])
    assert f"did not take {name!r}" in caplog.text


def test_class_numbers_are_found_without_truth_and_honest_flags_stay():
    table = features(species=TRUTH, flag=(TRUTH == 1).astype(int), noise=np.arange(120) // 40)
    crowd = votes(classes=np.arange(3))
    assert joined_data(FileDataset(crowd, table)).inputs.columns.names == ("a", "b", "c", "flag", "noise")
    overruled = FileDataset(crowd, table, keep_features="species", ignore_features=["a", "flag", "noise"])
    assert joined_data(overruled).inputs.columns.names == ("b", "c", "species")


def test_gaps_get_the_training_mean_and_mistakes_their_line(tmp_path, caplog):
    table = features().astype({"a": object})
    table.loc[[3, 100], "a"] = None
    data = load(FileDataset(votes(), table, truth()))
    mean = np.delete(VALUES[:90, 0], 3).mean()
    assert [data.train_inputs[3, 0], data.test_inputs[10, 0]] == pytest.approx([mean, mean])
    assert "2 missing values" in caplog.text
    for cell, message in (("?", "is not a number"), ("inf", "infinite")):
        table.loc[3, "a"] = cell
        table.to_csv(tmp_path / "f.csv", index=False)
        with pytest.raises(InputError, match=f"line 5: .*{message}"):
            FileDataset(votes(), tmp_path / "f.csv")


def test_repeated_ids_must_agree():
    twice = pd.concat([features(), features()], ignore_index=True)
    assert np.array_equal(load(FileDataset(votes(), twice)).train_inputs, VALUES[:90])
    twice.loc[125, "b"] = 0
    with pytest.raises(InputError, match=r"'i005' has several rows, which differ in 'b'"):
        FileDataset(votes(), twice)


def test_ids_without_a_match_are_reported(caplog):
    known = pd.concat(
        [truth(slice(90, 119)), pd.DataFrame({"item": ["ghost"], "label": "cat"})], ignore_index=True
    )
    data = load(FileDataset(votes(), features().drop(index=4).reset_index(drop=True), known))
    assert np.array_equal(data.train_inputs, np.delete(VALUES[:90], 4, axis=0))
    assert np.array_equal(data.annotations.labels, np.delete(ANSWERS[:90], 4, axis=0).ravel())
    assert all(repr(item) in caplog.text for item in ("i004", "i119", "ghost"))
    with pytest.raises(InputError, match="None of the annotated items"):
        FileDataset(votes(), features(np.char.upper(IDS)))


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        ([*IDS[:80], *np.char.upper(IDS[80:])], "'I080' where the labels have 'i080'"),
        ([*IDS[:80], *(f"i{item}.jpg" for item in range(80, 120))], "'i80.jpg' where"),
        ([*IDS[:24], *(f"x{item}" for item in range(96))], "lacks 66 of the 90"),
    ],
)
def test_items_are_not_lost_to_another_spelling_or_in_bulk(ids, cause):
    with pytest.raises(InputError, match=f"{cause}.*--allow-unmatched"):
        FileDataset(votes(), features(ids))
    assert len(load(FileDataset(votes(), features(ids), allow_unmatched=True)).train_inputs) in (24, 80)


def test_a_saved_index_is_not_mistaken_for_numeric_ids(tmp_path):
    numbers = np.arange(120) + 1
    features(numbers).to_csv(tmp_path / "named.csv")
    assert np.array_equal(
        load(FileDataset(votes(ids=numbers), tmp_path / "named.csv")).train_inputs, VALUES[:90]
    )
    features(numbers).rename(columns={"id": "patient"}).to_csv(tmp_path / "f.csv")
    with pytest.raises(InputError, match="--id-column"):
        FileDataset(votes(ids=numbers), tmp_path / "f.csv")
    source = FileDataset(votes(ids=numbers), tmp_path / "f.csv", id_column="patient")
    assert np.array_equal(load(source).train_inputs, VALUES[:90])


@pytest.mark.parametrize("start", [0, 1])
def test_ids_that_count_from_0_and_from_1_are_not_joined(start):
    with pytest.raises(InputError, match=f"count their items from {start}"):
        FileDataset(votes(120, np.arange(120) + start), features(np.arange(120) + 1 - start))


@pytest.mark.parametrize("ids", [IDS, np.arange(120) * 7])
def test_a_table_without_a_header_keeps_its_first_row(tmp_path, ids):
    features(ids).to_csv(tmp_path / "f.csv", header=False, index=False)
    assert np.array_equal(load(FileDataset(votes(ids=ids), tmp_path / "f.csv")).train_inputs, VALUES[:90])


def test_truth_may_add_a_class_but_not_contradict_itself():
    known = truth()
    known.loc[119, "label"] = "Yak"
    data = load(FileDataset(votes(), features(), known))
    assert data.class_names == ("cat", "dog", "owl", "Yak") and data.test_labels[-1] == 3
    assert data.annotations.num_classes == 4
    with pytest.raises(InputError, match="second, different true label for 'i119'"):
        FileDataset(votes(), features(), [known, truth()])
    with pytest.raises(InputError, match="among the crowd's classes"):
        FileDataset(votes(), features(), truth(classes=np.arange(3)))
    shifted = truth(classes=np.roll(CLASSES, 1))
    with pytest.raises(InputError, match="--trust-truth"):
        FileDataset(votes(), features(), shifted)
    assert FileDataset(votes(), features(), shifted, trust_truth=True).has_test_set


def gold_for_aggregate(known):
    crowd = add_truth(read_crowd(votes()), known)
    return crowd.class_names, crowd.gold.tolist()


def gold_for_training(known):
    crowd = joined_data(FileDataset(votes(), features()[:90], known)).crowd
    return crowd.class_names, crowd.gold.tolist()


@pytest.mark.parametrize("gold", [gold_for_aggregate, gold_for_training])
def test_every_command_joins_truth_alike(gold):
    assert gold(truth(slice(2)).assign(label="yak")) == ((*CLASSES, "yak"), [3, 3] + [-1] * 88)
    assert gold(truth(slice(3)).assign(label=["cat", "9", "10"]))[0] == (*CLASSES, "10", "9")
    # In the second, only items that are left out have the crowd's classes.
    for labels in ("yes", ["a", "b"] * 45 + ["cat"] * 30):
        with pytest.raises(InputError, match="among the crowd's classes"):
            gold(truth().assign(label=labels))
    with pytest.raises(InputError, match="--trust-truth"):
        gold(truth(classes=np.roll(CLASSES, 1)))


def test_an_array_needs_row_numbers_or_a_list_of_ids(tmp_path):
    array = tmp_path / "x.npy"
    np.save(array, VALUES)
    # Row 10 sorts before row 2 as text.
    assert np.array_equal(load(FileDataset(votes(120, np.arange(120)), array)).train_inputs, VALUES)
    for crowd in (votes(120), votes(119, np.arange(1, 120)), votes(90, np.arange(90))):
        with pytest.raises(InputError, match=r"--row-ids x\.npy=FILE"):
            FileDataset(crowd, array)
    source = FileDataset(votes(), array, row_ids={"x.npy": lines(tmp_path / "ids", ["id", *IDS[::-1]])})
    assert np.array_equal(load(source).train_inputs, VALUES[::-1][:90])
    for ids, message in ((IDS[1:], "119 ids"), ([IDS[1], *IDS[1:]], "distinct")):
        with pytest.raises(InputError, match=message):
            FileDataset(votes(), array, row_ids={array: lines(tmp_path / "ids", ids)})
    np.save(array, np.array([[{}]], dtype=object))
    with pytest.raises(InputError, match="without pickle"):
        FileDataset(votes(), array)


def test_a_matrix_and_a_list_of_truth_are_named_from_files(tmp_path):
    order = np.random.default_rng(1).permutation(90)
    np.savetxt(tmp_path / "answers.txt", ANSWERS[order], fmt="%d")
    row_ids = {
        "answers.txt": lines(tmp_path / "train.txt", IDS[order]),
        "truth.txt": lines(tmp_path / "test.txt", IDS[:89:-1]),
    }
    known = lines(tmp_path / "truth.txt", TRUTH[:89:-1])
    data = load(FileDataset(tmp_path / "answers.txt", features(), known, row_ids=row_ids))
    assert np.array_equal(data.annotations.labels, ANSWERS[:90].ravel())
    assert np.array_equal(data.train_inputs, VALUES[:90]) and np.array_equal(data.test_labels, TRUTH[90:])
    with pytest.raises(InputError, match="fits none of the files"):
        FileDataset(tmp_path / "answers.txt", features(), row_ids=row_ids)


def named_truth(folder, labels, ids=IDS[90:]):
    row_ids = {"truth.txt": lines(folder / "test.txt", ids)}
    return load(FileDataset(votes(), features(), lines(folder / "truth.txt", labels), row_ids=row_ids))


@pytest.mark.parametrize("heading", [[], ["label"]])
@pytest.mark.parametrize("blank", [0, 4, 29])
def test_a_blank_line_in_a_named_list_of_truth_is_an_unknown_label(tmp_path, heading, blank):
    labels = ["" if place == blank else label for place, label in enumerate(CLASSES[TRUTH[90:]])]
    data = named_truth(tmp_path, [*heading, *labels, ""])
    assert np.array_equal(data.test_labels, np.delete(TRUTH[90:], blank))
    assert np.array_equal(data.test_inputs, np.delete(VALUES[90:], blank, axis=0))


def test_nothing_makes_up_for_a_blank_line_in_a_named_list_of_truth(tmp_path):
    labels = [*CLASSES[TRUTH[90:110]], "", *CLASSES[TRUTH[111:]]]
    for files in ([["species", *labels]], [labels, [*IDS[90:93], "", *IDS[94:]]]):
        with pytest.raises(InputError, match="unclear which id"):
            named_truth(tmp_path, *files)
    spaced = [text for label in CLASSES[TRUTH[90:]] for text in (label, "")]
    assert np.array_equal(named_truth(tmp_path, spaced).test_labels, TRUTH[90:])


def test_images_match_names_stems_paths_and_urls(tmp_path):
    folder = paint(tmp_path / "img", ["a.png", "deep/b.PNG", "cats/1.png", "dogs/1.png", "e f.png", ".a.png"])
    ids = ["a.png", "b", "cats\\1", "dogs/1.png", "https://example.org/up/e%20f.png?size=2", "owls/1.png"]
    source = FileDataset(crowd_of(ids), folder)
    images = load(source).train_inputs
    assert (
        source.input_kind == "images"
        and images.shape == (5, 3, 10, 10)
        and images[:, 0, 0, 0].tolist() == [0, 1, 2, 3, 4]
    )
    assert load(source, image_size=8).train_inputs.shape[2:] == (8, 8)

    moved = shutil.copytree(folder, tmp_path / "moved")
    assert FileDataset(crowd_of(ids), moved).identity() == source.identity()
    paint(moved, ["cats/1.png"])
    assert FileDataset(crowd_of(ids), moved).identity() != source.identity()
    for ids, message in (
        (["1.png", "a"], "fits several images"),
        (["train/a.png", "test/a.png"], "fit the one image"),
        (["a", "a.png"], "for one image"),
    ):
        with pytest.raises(InputError, match=message):
            FileDataset(crowd_of(ids), folder)


def test_an_annotated_image_is_no_test_item_under_another_spelling(tmp_path):
    folder = paint(tmp_path, [f"{item}.png" for item in IDS[:30]])
    known = truth(slice(30)).assign(item=lambda frame: frame["item"] + ".png")
    source = FileDataset(votes(30), folder, known)
    assert not source.has_test_set and np.array_equal(load(source).train_labels, TRUTH[:30])


@pytest.mark.slow
def test_music_as_a_users_files_is_the_built_in_music(real_data):
    from crowdbench.benchmark.datasets.music import Music

    folder = real_data / "music" / "music_genre_classification"
    tables = [folder / "music_genre_gold.csv", folder / "music_genre_test.csv"]
    ours = load(FileDataset(folder / "mturk_answers.csv", tables, tables))
    theirs = Music().load(real_data, DataSettings())

    def rows(data):
        names = np.array(data.class_names)
        counts = data.annotations.vote_counts()[:, names.argsort()]
        train = zip(
            data.train_inputs.astype("f").tolist(), names[data.train_labels], counts.tolist(), strict=True
        )
        return sorted(train), sorted(
            zip(data.test_inputs.astype("f").tolist(), names[data.test_labels], strict=True)
        )

    assert ours.train_inputs.shape == (700, 124) and rows(ours) == rows(theirs)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    votes().to_csv("labels.csv", index=False)
    features().to_csv("features.csv", index=False)
    truth().to_csv("truth.csv", index=False)
    features()[90:].iloc[:, ::-1].to_csv("new.csv", index=False)
    return ["--annotations", "labels.csv", "--inputs", "features.csv"]


@pytest.mark.slow
def test_labels_may_stand_in_several_files_or_a_folder(cli, files):
    Path("crowd").mkdir()
    for who, rows in votes().groupby("annotator"):
        rows[["item", "label"]].to_csv(f"crowd/{who}.csv", index=False)
    parts = sorted(Path("crowd").iterdir())
    expected = cli("aggregate", "labels.csv").out, FileDataset("labels.csv", "features.csv").identity()
    for given in ([Path("crowd")], parts):
        source = FileOptions(annotations=given, items=InputOptions([Path("features.csv")])).source()
        assert (cli("aggregate", *given).out, source.identity()) == expected
        assert json.loads(cli("inspect", *given, "--json").out)["annotators"] == 3
    assert "among the files in crowd" in cli("aggregate", "crowd", "--out", "crowd/all.csv").err
    assert "would overwrite" in cli("aggregate", *parts, "--out", parts[1]).err
    shutil.copy("truth.csv", "crowd/known.csv")
    assert "read as crowd labels too" in cli("aggregate", "crowd", "--truth", "crowd/known.csv").err


def test_control_codes_in_a_models_name_stay_text(cli, files):
    done = cli("fit", *files, "--epochs", 1, "--out", "m\x1b[2J")
    assert done.status == 0 and "Wrote m\\x1b[2J" in done.err and "\x1b" not in done.err


@pytest.mark.slow
def test_without_truth_runs_are_cross_validated_and_called_agreement(cli, files):
    small = [
        "--methods",
        "major-vote",
        "--seeds",
        1,
        "--epochs",
        1,
        "--folds",
        2,
        "--jobs",
        1,
        "--threads",
        1,
    ]
    done = cli("run", *files, *small)
    assert done.status == 0 and "agreement" in done.out.splitlines()[0] and "accuracy (%)" not in done.out
    assert sorted(result.spec.fold for result in load_results("results")) == [(0, 2), (1, 2)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --annotations labels.csv", "needs --inputs"),
        ("run --label-column x", "needs --annotations"),
        ("run --annotations labels.csv --inputs nothing.csv", "nothing.csv"),
        ("run --annotations labels.csv --inputs features.csv --label-column x", "no column 'x'"),
        ("run --annotations labels.csv --inputs features.csv --row-ids x", "FILE=IDS"),
        ("fit", "--annotations"),
        ("fit --annotations labels.csv --inputs features.csv --corrected labels.csv", "would overwrite"),
        ("fit --annotations labels.csv --inputs features.csv --out truth.csv", "--force"),
        ("fit --annotations labels.csv --inputs features.csv --method paper", "one method"),
        ("predict labels.csv --inputs new.csv", "not a crowdbench model"),
        ("predict model --inputs new.csv --out new.csv", "would overwrite"),
    ],
)
def test_mistakes_get_a_message(cli, files, arguments, message):
    done = cli(*arguments.split())
    assert done.status == 2 and message in done.err


@pytest.mark.slow
def test_the_pages_commands_run(cli, files):
    names = [f"{item}.png" for item in IDS[:30]]
    paint(Path("images"), names)
    lines(Path("filenames.txt"), names)
    np.savetxt("answers.txt", ANSWERS[:30], fmt="%d")
    with pd.ExcelWriter("study.xlsx") as book:
        for title, table in {"Votes": votes(), "Features": features(), "Gold": truth()}.items():
            table.to_excel(book, sheet_name=title, index=False)
    page = (ROOT / "docs" / "own-data.md").read_text(encoding="utf-8")
    page = re.sub("(?s)## Texts and categories.*?\n## ", "", page)  # Its commands are tested with the texts.
    printed = {}
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        _, command, *rest = shlex.split(line)
        done = cli(command, *rest, *(["--jobs", 1, "--threads", 1] if command == "run" else []))
        assert done.status == 0, done.err
        printed.setdefault(command, done.out)
    assert "test accuracy" in printed["run"]
    assert pd.read_csv(io.StringIO(printed["aggregate"]))["label"].tolist() == list(CLASSES[TRUTH[:90]])
    predicted = list(csv.DictReader(io.StringIO(printed["predict"])))
    assert list(predicted[0]) == ["item", "label", "confidence", "p_cat", "p_dog", "p_owl"]
    assert [row["item"] for row in predicted] == list(IDS[90:])
    assert np.mean([row["label"] for row in predicted] == CLASSES[TRUTH[90:]]) > 0.85
    assert pd.read_csv("corrected.csv")["item"].tolist() == list(IDS[:90])
    assert pd.read_csv("predicted.csv")["item"].tolist() == names
