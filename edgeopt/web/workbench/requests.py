"""What the routes share: who asks, the running configuration, and a checked body."""

from typing import TypeVar

from flask import abort, g, request
from pydantic import BaseModel, ConfigDict, ValidationError

from edgeopt.service.config.loader import Config
from edgeopt.web.site import Site


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


Checked = TypeVar("Checked", bound=Body)


def body(kind: type[Checked]) -> Checked:
    """From JSON, or from the fields of a form that are not empty."""
    try:
        if request.mimetype == "multipart/form-data":
            return kind.model_validate({key: text for key, text in request.form.items() if text})
        return kind.model_validate_json(request.get_data())
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "The body"
        abort(400, f"{key:.80} is wrong. {first['msg']}.")


def who() -> str:
    return str(g.user.name)


def config_of(site: Site) -> Config:
    return site.config or abort(503, "This page has no running service behind it.")
