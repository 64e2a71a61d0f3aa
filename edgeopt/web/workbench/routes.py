"""Every route of the workbench. All need an engineer, and their code is loaded at first use."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from flask import Blueprint

from edgeopt.importers.libraries.entries import MAX_LIBRARY_BYTES
from edgeopt.web.access import MOST_UPLOAD_BYTES, needs
from edgeopt.web.site import Site
from edgeopt.web.workbench.uploads import Uploads

_API, _MOST_JSON_BYTES = "/api/workbench", 200_000
_ROUTES = {
    "program_routes:ProgramRoutes": {
        "programs": "GET /programs",
        "upload": f"POST {_API}/programs",
        "upload_stock": f"POST {_API}/programs/<id>/stock",
        "upload_job": f"POST {_API}/programs/<id>/job",
        "read": f"POST {_API}/programs/<id>/read",
        "optimise": f"POST {_API}/programs/<id>/optimise",
        "lines": f"GET {_API}/programs/<id>/lines",
        "download": f"GET {_API}/programs/<id>/program",
        "download_job": f"GET {_API}/programs/<id>/job",
        "hand_over": f"POST {_API}/programs/<id>/hand-over",
    },
    "tool_routes:ToolRoutes": {
        "tools": "GET /tools",
        "list_tools": f"GET {_API}/tools",
        "edit_tool": f"POST PATCH {_API}/tools",
        "remove_tool": f"DELETE {_API}/tools",
        "number_tools": f"PUT {_API}/numbers",
        "upload_library": f"POST {_API}/libraries",
        "save_library": f"POST {_API}/libraries/<id>/save",
    },
    "upload_routes:UploadRoutes": {
        "status": f"GET {_API}/uploads/<id>",
        "result": f"GET {_API}/uploads/<id>/result",
        "stop": f"POST {_API}/uploads/<id>/stop",
        "leave": f"POST {_API}/uploads/<id>/leave",
        "remove": f"DELETE {_API}/uploads/<id>",
    },
}
_MOST_BYTES = {
    "upload": MOST_UPLOAD_BYTES,
    "upload_stock": MOST_UPLOAD_BYTES,
    "upload_library": MAX_LIBRARY_BYTES,
}


def routes(site: Site) -> Blueprint:
    # Addresses follow the folders, so that a script's imports hold in both.
    blueprint = Blueprint("workbench", __name__, "static", "/workbench/static", "templates")
    uploads = Uploads(site.units)
    site.on_close(uploads.close)

    def view_of(owner: str, name: str) -> Callable[..., Any]:
        @needs("engineer", _MOST_BYTES.get(name, _MOST_JSON_BYTES))
        def view(**arguments: str) -> Any:
            views = resolve_name(f"{__package__}.{owner}")(site, uploads)
            return getattr(views, name)(**arguments)

        return view

    for owner, owned in _ROUTES.items():
        for name, route in owned.items():
            *methods, rule = route.split()
            blueprint.add_url_rule(rule, name, view_of(owner, name), methods=methods)
    return blueprint
