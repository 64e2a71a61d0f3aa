"""What the routes share: who asks, the running configuration, and a checked body."""

from typing import TypeVar

from flask import abort, current_app, g, request
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json

from edgeopt.refusals import refusals, sentence
from edgeopt.service.config.loader import Config
from edgeopt.web.site import Site
from edgeopt.web.views.labels import in_words


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


Checked = TypeVar("Checked", bound=Body)


def body(kind: type[Checked]) -> Checked:
    """From JSON, or from the fields of a form that are not empty."""
    try:
        if request.mimetype == "multipart/form-data":
            values = {key: text for key, text in request.form.items() if text}
        else:
            values = from_json(request.get_data())
        return kind.model_validate(values)
    except ValidationError as error:
        units = current_app.extensions["page"].units()
        abort(400, in_words(sentence(refusals(error, values)[0]), units))
    except ValueError:
        abort(400, "The body must be a JSON object.")


def who() -> str:
    return str(g.user.name)


def config_of(site: Site) -> Config:
    return site.config or abort(503, "This page has no running service behind it.")
