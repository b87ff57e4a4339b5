"""Gives the MkDocs site the repository's layout, so that a relative link means the same in both.

The site holds the pages of the navigation, and whatever they link to. A linked source file becomes a page that shows
its text, and a linked folder a page that lists its files.
"""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

LINK = re.compile(r'(?:\]\(|<img src=")(?![a-z]+:)([^)"#\s]+)')
SOURCES = {".py", ".pyi", ".toml", ".yml", ".cff", ""}
NOT_SEARCHED = "---\nsearch:\n  exclude: true\n---\n"


class SourcePage(File):
    """A page that stands in for a source file or a folder, and is found under that one's path."""

    def is_documentation_page(self) -> bool:
        return True

    @cached_property
    def dest_uri(self) -> str:
        """It keeps the suffix, since a script and its grid may share a name."""
        return f"{self.src_uri}.html"


def _pages(nav: Any) -> Iterator[str]:
    if isinstance(nav, str):
        yield nav
    else:
        for entry in nav.values() if isinstance(nav, dict) else nav:
            yield from _pages(entry)


def _file(root: Path, name: str, config: MkDocsConfig) -> File:
    path = root / name
    if path.is_dir():
        entries = sorted(entry.name for entry in path.iterdir() if not entry.name.startswith((".", "__")))
        text = "".join(f"- [`{entry}`]({path.name}/{entry})\n" for entry in entries)
    elif path.suffix in SOURCES:
        text = f"`````{path.suffix[1:] or 'text'}\n{path.read_text(encoding='utf-8')}\n`````\n"
    else:
        inclusion = InclusionLevel.UNDEFINED if name.startswith("docs/") else InclusionLevel.NOT_IN_NAV
        return File(name, str(root), config.site_dir, use_directory_urls=False, inclusion=inclusion)
    content = f"{NOT_SEARCHED}# `{name}`\n\n{text}"
    return SourcePage.generated(config, name, content=content, inclusion=InclusionLevel.NOT_IN_NAV)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = Path(config.config_file_path).parent
    own = [file for file in files if file.src_dir == config.docs_dir]
    # Pages that the navigation forgets are added too, so that MkDocs reports them.
    waiting = [f"docs/{file.src_uri}" for file in own if file.is_documentation_page()]
    waiting += [*_pages(config.nav), *config.extra_css]
    site = Files(file for file in files if file not in own)
    while waiting:
        name = waiting.pop()
        # MkDocs reports a link to a file that is left out here.
        if site.get_file_from_path(name) or name.startswith("..") or not (root / name).exists():
            continue
        site.append(file := _file(root, name, config))
        if name.endswith(".md") or (root / name).is_dir():
            targets = (Path(name).parent / target for target in LINK.findall(file.content_string))
            waiting += [Path(os.path.normpath(target)).as_posix() for target in targets]
    return site
