"""A version changes with any of the user's code that the method uses, and with nothing else."""

import json
import os
import pickle
import sys
from importlib import import_module, reload

import pytest

from crowdbench import InputError, load_results
from crowdbench.engine.plugins import registry
from crowdbench.engine.plugins.registry import load_method, method_sources
from crowdbench.engine.plugins.source_files import surroundings
from crowdbench.engine.plugins.syntax import essence
from support.rigging import run_arguments

BODY = """
import crowdbench

class Mine({base}):
    def loss(self, batch):
        {lazy}
        return self.model(batch.inputs).square().mean()
"""
ELSEWHERE = "import sys, pathlib\nsys.path.insert(0, str(pathlib.Path(__file__).parents[1] / 'lib'))\n"
BASE = "import crowdbench\nclass Base(crowdbench.LossMethod): ...\n"
BY_PATH = """
import importlib.util, pathlib
spec = importlib.util.spec_from_file_location("x", pathlib.Path(__file__).parents[1] / "far" / "helper.py")
spec.loader.exec_module(helper := importlib.util.module_from_spec(spec))
"""


def method(top="", lazy="", base="crowdbench.LossMethod"):
    return top + BODY.format(lazy=lazy, base=base)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def metadata(name, files, points="", origin=None):
    info = {"METADATA": f"Name: {name}\nVersion: 1\n", "RECORD": "".join(f"{file},,\n" for file in files)}
    info |= {"entry_points.txt": f"[crowdbench.methods]\n{points}\n"}
    info |= {"direct_url.json": json.dumps({"url": "file:///src", origin: {}})} if origin else {}
    return {f"{name}-1.dist-info/{file}": text for file, text in info.items()}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Makes a folder of files, and leaves this process as if it had never imported from an earlier one."""
    original = list(sys.path)

    def clear():
        surroundings.leave()
        registry._entry_points.cache_clear()
        for name, module in list(sys.modules.items()):
            if str(tmp_path) in repr(getattr(module, "__dict__", {}).get("__spec__")):
                del sys.modules[name]

    def make(name, files, *on_path):
        clear()
        monkeypatch.setattr(sys, "path", [*(str(tmp_path / name / folder) for folder in on_path), *original])
        return write(tmp_path / name, files)

    yield make
    clear()


# The last file of each is the one that is edited. `path` is on sys.path, as through PYTHONPATH or pip install -e.
LAYOUTS = {
    "a folder that the file adds": {"m/mine.py": method(ELSEWHERE + "import helper"), "lib/helper.py": ""},
    "the path": {"m/mine.py": method("import helper"), "path/helper.py": ""},
    "a lazy import": {"m/mine.py": method(ELSEWHERE, "import helper"), "lib/helper.py": ""},
    "a helper's helper": {"m/mine.py": method("import near"), "m/near.py": "import far", "path/far.py": ""},
    "a base class": {"m/mine.py": method("from bases import Base", base="Base"), "path/bases.py": BASE},
    "a namespace": {"m/mine.py": method(lazy="from lab.deep import tool"), "path/lab/deep/tool.py": ""},
    "relative imports": {"m/mine.py": method(lazy="from .sub import tool"), "m/__init__.py": ""}
    | {"m/sub/__init__.py": "", "m/sub/tool.py": "from ..last import *", "m/last.py": ""},
    "a name in text": {"m/mine.py": method(lazy="__import__('helper')"), "path/helper.py": ""},
    "a computed name": {"m/mine.py": method(lazy="import_module(f'losses.{self.kind}')")}
    | {"path/losses/__init__.py": "", "path/losses/focal.py": ""},
    "a file's path": {"m/mine.py": method(BY_PATH), "far/helper.py": ""},
    "a base by its path": {"m/mine.py": method(BY_PATH, base="helper.Base"), "far/helper.py": BASE},
    "pip install .": {"m/mine.py": method("import lab")}
    | {f"site-packages/{k}": v for k, v in metadata("lab", ["lab.py"], origin="dir_info").items()}
    | {"site-packages/lab.py": ""},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.slow
def test_the_version_covers_own_code_wherever_it_lies_and_is_the_same_elsewhere(machine, layout):
    files, versions = LAYOUTS[layout], []
    for name in ("here", "there"):
        folder = machine(name, files | {"path/unused.py": name, "m/unused.py": name}, "path", "site-packages")
        versions.append(load_method(f"{folder}/m/mine.py:Mine").version)
    assert versions[0] == versions[1]

    helper = folder / list(files)[-1]
    helper.write_text(helper.read_text() + "\n# Only a remark.\n")
    assert load_method(f"{folder}/m/mine.py:Mine").version == versions[0]
    helper.write_text(helper.read_text() + "FACTOR = 2\n")
    edited = load_method(f"{folder}/m/mine.py:Mine")
    assert edited.version != versions[0] and helper.read_bytes() in method_sources(edited).values()


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if "path" not in name or name == "the path"])
@pytest.mark.slow
def test_the_sources_unpacked_in_one_folder_are_the_same_method(machine, layout):
    folder = machine("author", LAYOUTS[layout], "path", "site-packages")
    original = load_method(f"{folder}/m/mine.py:Mine")
    sources = method_sources(original)
    copy = machine("reader", {name: content.decode() for name, content in sources.items()})
    assert load_method(f"{copy / next(iter(sources))}:Mine").version == original.version


def test_the_sources_hold_the_package_that_a_relative_import_climbs_out_of(machine):
    files = {"p/__init__.py": "", "p/sub/__init__.py": "", "p/tool.py": ""}
    folder = machine("author", files | {"p/sub/mine.py": method("from .. import tool")})
    sources = method_sources(original := load_method(f"{folder}/p/sub/mine.py:Mine"))
    copy = machine("reader", {name: content.decode() for name, content in sources.items()})
    assert load_method(f"{copy}/p/sub/mine.py:Mine").version == original.version


@pytest.mark.parametrize("site", ["site-packages", "target"])
def test_libraries_are_no_part_of_it(machine, site):
    library = {f"{site}/{k}": v for k, v in (metadata("lib", ["lib.py"]) | {"lib.py": ""}).items()}
    top = "import lib, json, numpy, torch.nn\nfrom crowdbench_methods import ccc"
    folder = machine("a", {"mine.py": method(top)} | library, site)
    assert list(method_sources(load_method(f"{folder}/mine.py:Mine"))) == ["mine.py"]


@pytest.mark.parametrize("declared", ["", "    version = 3\n"])
@pytest.mark.slow
def test_an_installed_plug_in_is_versioned_alike_whether_editable_or_not(machine, declared):
    code = {"plug/__init__.py": "", "plug/mine.py": method("from . import part") + declared}
    code |= {"plug/part.py": "import shared", "plug/unused.py": ""}
    point = "theirs = plug.mine:Mine"
    fixed = {f"site-packages/{k}": v for k, v in (code | metadata("plug", code, point)).items()}
    machine("wheel", fixed | {"lab/shared.py": "A = 1"}, "site-packages", "lab")
    installed = load_method("theirs")
    assert list(method_sources(installed)) == [
        "plug/mine.py",
        "plug/__init__.py",
        "plug/part.py",
        "shared.py",
    ]

    folder = machine("editable", code | metadata("plug", [], point) | {"lab/shared.py": "A = 1"}, "", "lab")
    assert load_method("theirs").version == installed.version
    (folder / "lab" / "shared.py").write_text("A = 2")
    edited = load_method("theirs")
    assert edited.version != installed.version and edited.version.startswith("3+" if declared else "0+")
    assert sys.modules[edited.cls.__module__].part.shared.A == 2


def test_a_settings_file_beside_a_plug_in_is_part_of_its_version_and_its_sources(machine):
    reading = "import pathlib\nRATE = (pathlib.Path(__file__).parent / 'rate.txt').read_text()"
    files = {"mine.py": method("import helper"), "helper.py": reading, "rate.txt": "0.5", "notes.txt": ""}
    before = load_method(reference := f"{(folder := machine('a', files))}/mine.py:Mine")
    assert list(method_sources(before)) == ["mine.py", "helper.py", "rate.txt"]
    write(folder, {"rate.txt": "0.7"})
    after = load_method(reference)
    assert after.version != before.version and after.cls.loss.__globals__["helper"].RATE == "0.7"


def test_a_plug_in_in_a_namespace_package_and_a_long_chain_of_helpers(machine):
    files = {"lab/mine.py": method(lazy="from . import part0")} | metadata(
        "lab", [], "theirs = lab.mine:Mine"
    )
    machine("a", files | {f"lab/part{n}.py": f"from . import part{n + 1}" for n in range(600)}, "")
    assert "lab/part599.py" in method_sources(load_method("theirs"))


def test_a_new_version_of_a_built_in_base_is_a_new_version(machine, monkeypatch):
    from crowdbench_methods.crowd_layer import CrowdLayer

    text = (
        method("from crowdbench_methods.crowd_layer import CrowdLayer", base="CrowdLayer")
        + "    version = 7\n"
    )
    reference = f"{machine('a', {'mine.py': text})}/mine.py:Mine"
    before = load_method(reference)
    monkeypatch.setattr(CrowdLayer, "version", CrowdLayer.version + 1)
    assert load_method(reference).version != before.version


PLAIN = "def f(a, b=None, *, c):\n    return {**a, 'é': f'{b!r:>{c}}', 1: None}[1:]\nclass A(B, x=1): pass\n"
DRESSED = '''"""About."""\r
def f(a,\r
      b = None, *, c,):  # why\r
    """What."""\r
    return ({**a, u"\\xe9": f"{b!r:>{c}}", 0x1: None})[1:]\r
class A(B, x=1):\r
    """Nothing."""\r
if __name__ == "__main__":\r
    f()\r
'''


def test_comments_docstrings_and_formatting_do_not_count_under_any_release_of_python():
    # The same under Python 3.11, 3.12 and 3.13. If it changes, every plug-in's stored runs are orphaned.
    assert essence(PLAIN.encode())[:12] == essence(DRESSED.encode())[:12] == "56c9846ed5f1"


def test_every_change_of_meaning_counts():
    texts = [
        "x = 1",
        "x = 1.0",
        "x = True",
        "x = '1'",
        "x = b'1'",
        "x = None",
        "x = ''",
        "x = 0",
        "x = []",
        "x = ()",
    ]
    texts += [
        "x[1:]",
        "x[:1]",
        "f(a, b)",
        "f(b, a)",
        "f((a, b))",
        "f(a)(b)",
        "a - b - c",
        "a - (b - c)",
        "def (",
    ]
    texts += [
        "if a:\n b\n c",
        "if a:\n b\nc",
        "if a:\n b\nelse:\n c",
        "def f(*, a=1, b): c",
        "def f(*, a, b=1): c",
    ]
    texts += ["if a:\n pass", "if b:\n pass", "if __name__ == '__main__':\n a\nelse:\n b", "def ["]
    assert len({essence(text.encode()) for text in texts}) == len(texts)


def test_two_files_that_each_add_a_folder_get_their_own_helpers(machine):
    code = {"m/mine.py": method(ELSEWHERE.replace("insert(0, ", "append(") + "import helper")}
    folder = machine(
        "a", {f"{n}/{k}": v for n in "12" for k, v in (code | {"lib/helper.py": f"N = {n}"}).items()}
    )
    for number in (1, 2, 1):
        assert number == load_method(f"{folder}/{number}/m/mine.py:Mine").cls.loss.__globals__["helper"].N


@pytest.mark.slow
def test_a_helper_that_the_caller_holds_is_read_afresh_and_stays_the_callers(machine, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    files = {"m/mine.py": method("from held import A"), "path/held.py": "A = 1 + 0\nclass Thing: ..."}
    folder = machine("a", files, "path")
    held, before = import_module("held"), (folder / "path/held.py").stat()
    write(folder, {"path/held.py": "A = 2 + 0\nclass Thing: ..."})
    os.utime(folder / "path/held.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_method(f"{folder}/m/mine.py:Mine").cls.loss.__globals__["A"] == 2
    assert type(pickle.loads(pickle.dumps(held.Thing()))) is held.Thing and reload(held).A == 2


def test_an_import_that_fails_is_placed(machine):
    folder = machine("a", {"mine.py": method("import helper"), "helper.py": "\n1 / 0"})
    with pytest.raises(InputError, match=r"ZeroDivisionError: .*helper\.py, line 2\)"):
        load_method(f"{folder}/mine.py:Mine")


def test_code_that_cannot_be_followed_is_named(cli, machine):
    lazy = "import sys; sys.path.append(__file__[:-7] + 'late'); import late_helper"
    folder = machine("a", {"mine.py": method(lazy=lazy), "late/late_helper.py": ""})
    ran = cli(*run_arguments(folder / "out", f"{folder}/mine.py:Mine"))
    assert ran.status == 0 and f"does not cover {folder / 'late' / 'late_helper.py'}" in ran.err


RELEASED = {"mine.py": method("import helper"), "helper.py": "A = 1\n"}
RELEASED_VERSION = "0+d6ebca7f"  # as printed by release 0.1


def test_runs_under_the_first_releases_hash_still_open(cli, machine, monkeypatch):
    folder = machine("a", RELEASED)
    with monkeypatch.context() as patch:
        patch.setattr(registry, "version_of", lambda cls, files: RELEASED_VERSION)
        assert cli(*run_arguments(folder / "out", f"{folder}/mine.py:Mine"), "--debug").status == 0
    assert [result.spec.method_version for result in load_results(folder / "out")] == [RELEASED_VERSION]
    assert "Mine" in cli("table", folder / "out").out
