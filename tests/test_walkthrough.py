"""The commands of docs/walkthrough.md work, and find what the page quotes. A stand-in encodes the texts."""

import html
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from support.paths import ROOT
from support.texts import encoded  # noqa: F401

SAMPLE = ROOT / "examples" / "tickets"


@pytest.mark.slow
def test_the_pages_commands_lead_from_the_export_to_predictions(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(SAMPLE, tmp_path / "tickets"))
    page, commands, quotes = (ROOT / "docs" / "walkthrough.md").read_text(encoding="utf-8"), [], 0
    for script, command, quote in re.findall(r"(?m)^python (.*)|^crowdbench (.*)|^> (.+)", page):
        if script:
            subprocess.run([sys.executable, *script.split()], check=True)
        elif command:
            result = cli(*shlex.split(command))
            assert result.status == 0, result.err
            commands.append(command.split()[0])
        else:
            review = re.sub("<.*?>|[\u2068\u2069]", "", (folder / "review" / "index.html").read_text("utf-8"))
            assert quote in " ".join(html.unescape(review).split())
            quotes += 1
    assert (commands, quotes) == (["inspect", "inspect", "aggregate", "fit", "predict"], 4)
    truth = [ticket[2] for ticket in runpy.run_path("make_sample.py")["tickets"]()]
    assert (pd.read_csv("final.csv")["label"] == truth).mean() > 0.9
    predicted = pd.read_csv("predicted.csv")
    assert predicted["item"].tolist() == pd.read_csv("new.csv")["item"].tolist()
    assert set(predicted["label"]) <= set(pd.read_csv("labels.csv")["label"])


def test_the_sample_is_what_its_script_writes(tmp_path):
    runpy.run_path(shutil.copy(SAMPLE / "make_sample.py", tmp_path), run_name="__main__")
    for name in ("labels.csv", "new.csv"):
        assert (tmp_path / name).read_text() == (SAMPLE / name).read_text()
