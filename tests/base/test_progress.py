import pytest

from crowdbench.base.progress import progress


@pytest.mark.parametrize(
    ("terminal", "quiet", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_only_a_terminal_gets_a_bar_and_only_for_slow_work(terminal, quiet, shown, monkeypatch, capsys):
    monkeypatch.setattr("rich.console.Console.is_terminal", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("crowdbench.base.progress.QUIET_SECONDS", quiet)
    with progress("[b]Fitting") as report:
        report(1, 4)
    out, err = capsys.readouterr()
    assert out == ""
    assert ("[b]Fitting" in err and "25%" in err) if shown else err == ""
