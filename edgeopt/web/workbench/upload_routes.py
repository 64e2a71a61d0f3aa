"""The routes that every kind of upload shares."""

from typing import Any

from flask import Response, abort, request

from edgeopt.web.site import Site
from edgeopt.web.workbench.requests import who
from edgeopt.web.workbench.uploads import Uploads


class UploadRoutes:
    def __init__(self, site: Site, uploads: Uploads) -> None:
        self._uploads = uploads

    def status(self, id: str) -> dict[str, Any]:
        return self._uploads.find(id, who()).status()

    def result(self, id: str) -> Response:
        if not ((task := self._uploads.find(id, who()).task) and task.state == "done"):
            abort(404, "There is no result yet.")
        return Response(task.result, mimetype="application/json")

    def stop(self, id: str) -> dict[str, Any]:
        self._uploads.stop(upload := self._uploads.find(id, who()))
        return upload.status()

    def leave(self, id: str) -> dict[str, Any]:
        self._uploads.leave(self._uploads.find(id, who()), request.args.get("run", type=int))
        return {}

    def remove(self, id: str) -> dict[str, Any]:
        self._uploads.remove(self._uploads.find(id, who()))
        return {}
