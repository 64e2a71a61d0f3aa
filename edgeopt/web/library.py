"""Serves uPlot beside our own scripts, from the package that pip installed it with."""

from importlib.util import find_spec
from pathlib import Path

from flask import Blueprint, Response, abort, request

routes = Blueprint("library", __name__, url_prefix="/static")


def uplot_file(name: str) -> bytes:
    """The package is never imported: it is for notebooks, and would load IPython."""
    spec = find_spec("uplot")
    if not (spec and spec.origin):
        abort(503, "The package uplot-python is missing. Install edgeopt again.")
    return (Path(spec.origin).parent / "static" / name).read_bytes()


@routes.get("/uplot.js")
def script() -> Response:
    """As a module, so that only a page with plots loads it."""
    return _cached(uplot_file("uPlot.iife.js") + b"\nexport default uPlot;\n", "text/javascript")


@routes.get("/uplot.css")
def styles() -> Response:
    return _cached(uplot_file("uPlot.min.css"), "text/css")


def _cached(body: bytes, mimetype: str) -> Response:
    response = Response(body, mimetype=mimetype, headers={"Cache-Control": "no-cache"})
    response.add_etag()
    response.make_conditional(request)
    return response
