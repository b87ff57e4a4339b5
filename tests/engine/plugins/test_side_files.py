"""Which files beside a plug-in are part of its version."""

from pathlib import PurePosixPath

import pytest

from crowdbench.engine.plugins.side_files import files_read

FILES = ("mine.toml", "rates.json", "other.json", "conf/deep.yaml", "log.txt", "tuned.toml", "helper.py")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("json.loads((HERE / 'rates.json').read_text())", ["rates.json"]),
        ("open(os.path.join(os.path.dirname(__file__), 'conf', 'deep.yaml'))", ["conf/deep.yaml"]),
        ("open(os.path.dirname(__file__) + '/rates.json')", ["rates.json"]),
        ("open(f'{HERE}/conf/deep.yaml')", ["conf/deep.yaml"]),
        ("Path(__file__).with_suffix('.toml').read_text()", ["mine.toml"]),
        ("open(__file__.replace('.py', '.toml'))", ["mine.toml"]),
        ("open(HERE / f'{name}.json')", ["other.json", "rates.json"]),
        ("files(__package__).joinpath('rates.json')", ["rates.json"]),
        ("RATES = load('rates.json')\njson.dump(RATES, open('log.txt', 'w'))", ["rates.json"]),
        ("LOG = HERE / 'log.txt'\nwith LOG.open('a') as file: ...", []),
        ("RATES = HERE / 'rates.json'\n(HERE / 'log.txt').write_text(RATES.read_text())", ["rates.json"]),
        (
            "HERE = Path(__file__).parent\nnp.savetxt(HERE / 'log.txt', x)\nopen(HERE / 'rates.json')",
            ["rates.json"],
        ),
        ("'rates.json'\nx = 'helper.py', '*', '.', '/', '../x.json', 'absent.json', 'a**b.txt', ' '", []),
    ],
)
def test_the_files_that_a_source_reads(tmp_path, source, expected):
    (tmp_path / "conf").mkdir()
    for name in FILES:
        (tmp_path / name).touch()
    found = files_read(source.encode(), tmp_path / "mine.py", PurePosixPath("mine.py"))
    assert found == [(tmp_path / name, PurePosixPath(name)) for name in expected]
