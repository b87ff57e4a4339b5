"""HTML pages from Jinja templates, in which every value is escaped."""

from collections.abc import Callable, Mapping
from typing import Any

import jinja2


def render_page(package: str, filters: Mapping[str, Callable[..., Any]], /, **values: Any) -> str:
    """Fill in the package's `page.jinja`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(filters)
    return environment.get_template("page.jinja").render(values)
