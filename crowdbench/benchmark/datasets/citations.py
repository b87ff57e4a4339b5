"""The built-in data sets' BibTeX entries, a file each: the crowd labels' source first, then the inputs'."""

from pathlib import Path

_FOLDER = Path(__file__).with_name("bibliography")
BY_DATASET = {path.stem: path.read_text(encoding="utf-8") for path in sorted(_FOLDER.glob("*.bib"))}
