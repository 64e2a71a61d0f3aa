"""Renders a template as one HTML file that needs no other, in the page's own style."""

from collections.abc import Callable, Iterable, Mapping
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader

from edgeopt import __version__


def standalone_page(
    template: str,
    filters: Mapping[str, Callable[..., Any]],
    sheets: Iterable[str] = ("page.css",),
    **values: Any,
) -> str:
    loader = PackageLoader("edgeopt.web")
    templates = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters |= filters
    style = "".join(files("edgeopt.web").joinpath("static", s).read_text("utf-8") for s in sheets)
    return templates.get_template(template).render(style=style, version=__version__, **values)
