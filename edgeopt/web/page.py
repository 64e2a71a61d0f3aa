"""The pages: the fleet, a machine and a past answer. Their scripts draw what the API gives."""

from collections.abc import Callable
from datetime import UTC
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from sqlalchemy import Connection
from werkzeug import Response as AnyResponse

from edgeopt.cutting.recommendation import timestamp
from edgeopt.cutting.rules import limits_of
from edgeopt.errors import InputError, ModelError
from edgeopt.history import answers
from edgeopt.history.answers import Stored, epoch_s
from edgeopt.web.api import Api
from edgeopt.web.asking import SPANS_S, answer_of, asked_span, asked_time_s, present_of
from edgeopt.web.drawing.pictures import Picture
from edgeopt.web.site import Site
from edgeopt.web.views.easing import easings_in_words
from edgeopt.web.views.trends import in_units, read_trends
from edgeopt.web.views.window import map_window

_PICTURE_LASTS_S = 60


class Pages:
    def __init__(self, site: Site, api: Api) -> None:
        self._site, self._api, self.routes = site, api, Blueprint("page", __name__)
        rules: dict[str, Callable[..., Any]] = {
            "/": self.fleet,
            "/machines": self.machines,
            "/machines/<name>": self.machine,
            "/machines/<name>/at": self.machine_at,
            "/recommendations/": self.by_id,
            "/recommendations/<id_>": self.recommendation,
            "/recommendations/<id_>/window.svg": self.window,
            "/recommendations/<id_>/trends.svg": self.trends,
        }
        for rule, view in rules.items():
            self.routes.add_url_rule(rule, view_func=view)

    def fleet(self) -> str:
        return render_template("fleet.html", first=self._api.fleet_now()[0])

    def machines(self) -> AnyResponse:
        return redirect(url_for(".fleet"))

    def machine(self, name: str) -> str:
        first, _ = self._api.machine_now(name)
        return render_template("machine.html", name=name, first=first, span=asked_span())

    def machine_at(self, name: str) -> AnyResponse | str:
        """Our own form sends `local`, which is always in the zone that the page shows."""
        shop, is_local = self._site.shop, "local" in request.args
        shop = shop._replace(is_configured=True) if is_local else shop
        at_s = asked_time_s(shop, "local" if is_local else "time")
        with self._site.connect() as connection:
            present_of(connection, name)
            stood = answers.answer_at(connection, name, at_s)
        if stood.answer:
            view = [pair for pair in request.args.items() if pair[0] not in ("time", "local")]
            address = url_for(".recommendation", id_=stood.answer.message["id"])
            return redirect(f"{address}?{urlencode(view)}" if view else address)
        moment = {"name": name, "ts": timestamp(at_s), "span": asked_span()}
        return render_template("nothing.html", stood=stood, **moment)

    def by_id(self) -> AnyResponse:
        if not (id_ := request.args.get("id", "").strip()):
            abort(400, "Give a recommendation's id.")
        return redirect(url_for(".recommendation", id_=id_))

    def recommendation(self, id_: str) -> str:
        with self._site.connect() as connection:
            answer = answer_of(connection, id_)
            place = answer.message["machine"], answer.message["ts"]
            return render_template(
                "recommendation.html",
                answer=answer,
                span=asked_span(),
                earlier=next(iter(answers.answers_before(connection, *place, 1)), None),
                later=answers.answer_after(connection, *place),
                **self._about(connection, answer),
            )

    def window(self, id_: str) -> Response:
        def gather(connection: Connection, answer: Stored) -> Picture:
            if (posed := self._site.setups.posed(connection, answer)) is None:
                abort(404, "This answer has no process window.")
            return map_window(posed.problem, posed.model, answer.message, self._site.units())

        return self._picture(id_, gather)

    def trends(self, id_: str) -> Response:
        site, span_s = self._site, SPANS_S[asked_span()]

        def gather(connection: Connection, answer: Stored) -> Picture:
            name, end_s = answer.message["machine"], epoch_s(answer.message["ts"])
            trends = read_trends(connection, site.setups, name, end_s - span_s, end_s)
            return in_units(trends, site.units())._replace(
                zone=site.shop.zone or site.shop.local(end_s).tzinfo or UTC
            )

        return self._picture(id_, gather)

    def _picture(self, id_: str, gather: Callable[[Connection, Stored], Picture]) -> Response:
        """For other sites that link to it. Our pages never ask, so matplotlib stays unloaded."""

        def draw() -> bytes:
            from edgeopt.web.drawing.render import render

            with self._site.connect() as connection:
                picture = gather(connection, answer_of(connection, id_))
            return render(picture, "svg")

        key = request.endpoint, id_, asked_span(), self._site.units()
        image = self._site.charts.get(key, draw, _PICTURE_LASTS_S)
        kept = {"Cache-Control": f"private, max-age={_PICTURE_LASTS_S}"}
        return Response(image, mimetype="image/svg+xml", headers=kept)

    def _about(self, connection: Connection, answer: Stored) -> dict[str, Any]:
        setups, units = self._site.setups, self._site.units()
        about: dict[str, Any] = {"why": setups.why(connection, answer, units), "bounds": {}}
        try:
            if posed := setups.posed(connection, answer):
                easing = easings_in_words(posed.problem, posed.model, answer.message, units)
                about |= {"posed": posed, "easing": easing, "bounds": limits_of(posed.problem)}
        except (InputError, ModelError) as error:  # the answer itself is still worth showing
            about["fault"] = f"The stored model cannot be run: {error}"
        return about
