import pytest

from crowdbench import FileDataset, InputError, aggregate, read_crowd

ROWS = ["x,Ann,cat", "x,Bo,cat", "x,=Sam,asdf", "y,Ann,dog", "y,=Sam,cat", "z,Bo,dog", "z,Cy,cat"]


def table(rows):
    return "\n".join(["item,annotator,label", *rows, ""])


def content(crowd):
    return crowd.annotations.fingerprint(), crowd.item_ids, crowd.annotator_ids, crowd.class_names


@pytest.mark.parametrize("names", [["=Sam", "Cy"], ["'=sam", " CY", "Cy"]], ids=["exact", "as copied"])
def test_it_is_as_if_their_rows_were_deleted(names, write, caplog):
    without = read_crowd(write(table(row for row in ROWS if "Sam" not in row and "Cy" not in row)))
    assert content(read_crowd(write(table(ROWS)), exclude_annotators=names)) == content(without)
    assert "Left out 3 labels by 2 excluded annotators" in caplog.text
    assert "Nobody else chose 'asdf'" in caplog.text


def test_items_and_gold_labels_stay(write, caplog):
    path = write("item,annotator,label,gold\nx,a,ant,\nx,b,cat,\ny,a,bee,bee\nz,b,dog,dog\nz,c,dog,dog\n")
    crowd = read_crowd(path, exclude_annotators="a")
    assert (crowd.item_ids, crowd.class_names) == (("x", "y", "z"), ("bee", "cat", "dog"))
    assert crowd.gold.tolist() == [-1, 0, 2]
    assert "leaves 1 item without a label" in caplog.text
    assert aggregate(read_crowd(path), exclude_annotators=["a"]).equals(aggregate(crowd))


def test_letter_case_counts_where_it_tells_people_apart(write):
    path = write(table(["x,ann,a", "x,Ann,b", "x,bo,a"]))
    assert read_crowd(path, keep_case=True, exclude_annotators=["Ann"]).annotator_ids == ("ann", "bo")
    with pytest.raises(InputError, match="no annotator 'ANN'"):
        read_crowd(path, keep_case=True, exclude_annotators=["ANN"])


@pytest.mark.parametrize("command", ["inspect", "aggregate"])
@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["Anne"], "no annotator 'Anne'. Did you mean 'Ann'?"),
        (["Ann,Bo"], "once for each"),
        ([""], "no annotator ''"),
        (["Ann", "Bo", "Cy", "=Sam"], "leaves no labels"),
    ],
)
def test_mistakes_exit_with_2(command, names, cause, write, cli):
    result = cli(command, write(table(ROWS)), *(f"--exclude-annotator={name}" for name in names))
    assert (result.status, result.out) == (2, "") and cause in result.err


def test_own_data_has_the_identity_of_the_labels_that_remain(write):
    inputs, whole = write("id,f\nx,1\ny,2\nz,4\n", "inputs.csv"), write(table(ROWS))
    cut = write(table(ROWS[:-1]), "cut.csv")
    plain, none, excluding = (
        FileDataset(whole, inputs, **options).identity()
        for options in ({}, {"exclude_annotators": []}, {"exclude_annotators": ["Cy"]})
    )
    assert plain == none != excluding == FileDataset(cut, inputs).identity()


@pytest.mark.parametrize("command", ["fit", "run"])
def test_training_commands_take_the_flag(command, write, cli, tmp_path):
    files = "--annotations", write(table(ROWS)), "--inputs", write("id,f\nx,1\ny,2\nz,4\n", "inputs.csv")
    result = cli(command, *files, "--exclude-annotator", "Di", "--out", tmp_path / "out")
    assert result.status == 2 and "no annotator 'Di'" in result.err
