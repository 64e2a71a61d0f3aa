"""The savings report: one HTML file that needs no other."""

import time

from jinja2 import Environment, PackageLoader

from edgeopt import __version__
from edgeopt.domain.recommendation import timestamp
from edgeopt.history.savings import Savings
from edgeopt.web.figures import FILTERS


def render_report(savings: Savings) -> str:
    loaders = PackageLoader("edgeopt.web"), PackageLoader("edgeopt.web", "static")
    templates = Environment(loader=loaders[0], autoescape=True, trim_blocks=True)
    templates.filters |= FILTERS
    return templates.get_template("report.html").render(
        savings=savings, made_at=timestamp(time.time()), version=__version__
    )
