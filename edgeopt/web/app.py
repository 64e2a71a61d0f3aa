"""The web application: its routes, its headers, and its errors in words."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from flask import Flask, Response, g, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.exceptions import BadRequest, HTTPException, ServiceUnavailable

from edgeopt.errors import InputError, ModelError
from edgeopt.history.store.database import Store
from edgeopt.service.vitals import Vitals
from edgeopt.web import library
from edgeopt.web.access import NO_USERS, Access, is_api
from edgeopt.web.api import Api
from edgeopt.web.asking import SPANS_S
from edgeopt.web.documents import status
from edgeopt.web.figures import FILTERS
from edgeopt.web.monitoring import monitoring
from edgeopt.web.page import Pages
from edgeopt.web.shop_page import ShopPage
from edgeopt.web.site import Running, Site
from edgeopt.web.users import Role, UserFile
from edgeopt.web.views import wording
from edgeopt.web.views.units import METRIC, Units
from edgeopt.web.workbench import routes as workbench

log = logging.getLogger(__name__)


class Link(NamedTuple):
    label: str
    endpoint: str
    role: Role


NAVIGATION = [
    Link("Fleet", "page.fleet", "viewer"),
    Link("Shop", "shop.page", "viewer"),
    Link("Programs", "workbench.programs", "engineer"),
    Link("Tools", "workbench.tools", "engineer"),
]

_NOTHING = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"
_PAGE_POLICY = "; ".join(
    [_NOTHING, *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect"))]
)
_POLICIES = {
    "text/html": f"{_PAGE_POLICY}; form-action 'self'",
    "image/svg+xml": f"{_NOTHING}; style-src 'unsafe-inline'",  # matplotlib styles each element
}


def make_app(
    store: Store,
    vitals: Callable[[], Vitals],
    units: Callable[[], Units] = lambda: METRIC,
    service: Running | None = None,
) -> Flask:
    """`units` is asked at each request, as a reload may change them."""
    app = Flask(__name__)
    app.url_map.strict_slashes = False
    app.extensions["page"] = site = Site(store, vitals, units, service)
    users = UserFile(site.config.path, site.config.file) if site.config else None
    app.extensions["access"] = access = Access(users)
    api = Api(site)
    for routes in (
        access.routes,
        library.routes,
        monitoring(vitals),
        api.routes,
        Pages(site, api).routes,
        ShopPage(site).routes,
        workbench.routes(site),
    ):
        app.register_blueprint(routes)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters |= FILTERS | {"clock": site.clock}
    app.jinja_env.globals |= {"words": wording, "status": status, "spans": SPANS_S, "may": _may}
    app.jinja_env.globals |= {"site": site, "navigation": NAVIGATION, "how_to_add_a_user": NO_USERS}
    app.context_processor(lambda: {"units": units(), "user": g.get("user")})
    app.after_request(_add_headers)
    app.register_error_handler(HTTPException, _explain)
    for failure in (SQLAlchemyError, InputError, ModelError):
        app.register_error_handler(failure, _failed)
    return app


def _may(role: Role) -> bool:
    return g.user.may(role) if g.get("user") else role == "viewer"


def _add_headers(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = _POLICIES.get(response.mimetype or "", _NOTHING)
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Referrer-Policy"] = "same-origin"  # with none, a form hides its origin too
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _explain(error: HTTPException) -> ResponseReturnValue:
    headers = [pair for pair in error.get_headers() if pair[0] != "Content-Type"]
    if is_api():
        return jsonify(error=error.description), error.code or 500, headers
    return render_template("error.html", error=error), error.code or 500, headers


def _failed(error: Exception) -> ResponseReturnValue:
    """A database's own words may name hosts and users, so only the log gets them."""
    if isinstance(error, SQLAlchemyError):
        log.warning("The page cannot read the history: %s", getattr(error, "orig", error))
        return _explain(ServiceUnavailable("The history cannot be read just now.", retry_after=3))
    if isinstance(error, InputError) and request.method not in ("GET", "HEAD"):
        return _explain(BadRequest(str(error)))
    return _explain(ServiceUnavailable(str(error), retry_after=3))
