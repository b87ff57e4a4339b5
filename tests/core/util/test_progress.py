import time

import pytest

from crowdbench.core.util.progress import progress, waiting


@pytest.mark.parametrize(
    ("terminal", "quiet", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_only_a_terminal_gets_a_bar_and_only_for_slow_work(terminal, quiet, shown, monkeypatch, capsys):
    monkeypatch.setattr("rich.console.Console.is_terminal", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("crowdbench.core.util.progress.QUIET_SECONDS", quiet)
    with progress("[b]Fitting") as report:
        report(1, 4)
    out, err = capsys.readouterr()
    assert out == ""
    assert ("[b]Fitting" in err and "25%" in err) if shown else err == ""


def test_work_that_cannot_report_is_shown_too(monkeypatch, capsys):
    monkeypatch.setattr("rich.console.Console.is_terminal", True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("crowdbench.core.util.progress.QUIET_SECONDS", 0)
    with waiting("Reading"):
        assert any(time.sleep(0.01) or "Reading" in capsys.readouterr().err for _ in range(3000))
