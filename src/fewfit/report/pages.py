"""An HTML page from one of the templates."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fewfit.files import replacing_file


def render_page(template: str, filters: Mapping[str, Callable[..., Any]], **values: Any) -> str:
    """All values are escaped, so users' text stays text."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fewfit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(filters)
    return environment.get_template(template).render(**values)


def write_page(path: Path, page: str) -> None:
    with replacing_file(path) as staged:
        # A file's name need not be valid Unicode.
        staged.write_text(page, encoding="utf-8", errors="backslashreplace")
