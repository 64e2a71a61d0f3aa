"""Renders a template as one HTML file that needs no other, in the page's own style."""

from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader

from edgeopt import __version__


def standalone_page(template: str, filters: Mapping[str, Callable[..., Any]], **values: Any) -> str:
    loader = PackageLoader("edgeopt.web")
    templates = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters |= filters
    style = files("edgeopt.web").joinpath("static/page.css").read_text("utf-8")
    return templates.get_template(template).render(style=style, version=__version__, **values)
