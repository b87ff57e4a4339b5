"""The manual names all that is public and only flags that exist, and its site refuses a broken link."""

import re
import runpy
import shutil

import pytest
import typer

import crowdbench
from crowdbench.cli import app
from support.paths import ROOT

# The changelog also names flags that are gone.
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/**/*.md"))]
FLAGS = {
    name: {"--help", *(spelling for flag in command.params for spelling in flag.opts + flag.secondary_opts)}
    for name, command in typer.main.get_command(app).commands.items()
}
SCRIPTS = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("benchmarks/**/*.py"))
SCRIPT_FLAGS = re.findall(r'add_argument\(\s*"(--[a-z-]+)', SCRIPTS)


def test_the_reference_has_a_place_for_every_public_name():
    reference = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    placed = " ".join(reference["TOPICS"].values()).split()
    assert sorted(placed) == sorted([*crowdbench.__all__, *reference["KEYWORDS"]])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_flags_in_a_page_exist(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    unknown = set(re.findall(r"`(--[a-z][a-z-]*)", text)).difference(SCRIPT_FLAGS, *FLAGS.values())
    for command, rest in re.findall(rf"crowdbench ({'|'.join(FLAGS)}) ([^`#&\n]*)", text):
        unknown |= {f"{command} {flag}" for flag in set(re.findall(r"--[a-z][a-z-]*", rest)) - FLAGS[command]}
    assert unknown == set()


@pytest.fixture
def build(tmp_path):
    """Builds a project of two pages with the manual's configuration, and gives the site's folder."""
    pytest.importorskip("material")
    from mkdocs.commands.build import build
    from mkdocs.config import load_config

    def run(guide):
        files = {
            "README.md": "# Home\n\n## Limits\n",
            "docs/guide.md": guide,
            "code/method.py": "ANSWER = 1\n",
        }
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        for name in ("mkdocs.yml", "docs/site_hook.py"):
            shutil.copy(ROOT / name, tmp_path / name)
        build(load_config(str(tmp_path / "mkdocs.yml"), nav=["README.md", "docs/guide.md"], watch=[]))
        return tmp_path / "build" / "site"

    return run


@pytest.mark.slow
def test_links_out_of_the_docs_folder_work_in_the_site(build):
    site = build("[a](../README.md#limits) [b](../code) [c](../code/method.py)")
    links = set(re.findall(r'href="([^"]*)"', (site / "docs" / "guide.html").read_text(encoding="utf-8")))
    assert {"../index.html#limits", "../code.html", "../code/method.py.html"} <= links
    assert "ANSWER" in (site / "code" / "method.py.html").read_text(encoding="utf-8")
    assert 'href="code/method.py.html"' in (site / "code.html").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("target", ["../README.md#absent", "../code/absent.py", "../absent"])
def test_a_broken_link_fails_the_build(build, target):
    from mkdocs.exceptions import Abort

    with pytest.raises(Abort):
        build(f"[a]({target})")
