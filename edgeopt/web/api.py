"""The JSON API, which docs/api.md describes. All pages share each document, already encoded."""

import time
from collections.abc import Callable, Hashable
from typing import Any

from flask import Blueprint, Response, abort, g, request
from pydantic_core import from_json, to_json

from edgeopt.connect.commands import UNCONFIRMED
from edgeopt.errors import InputError
from edgeopt.history.telemetry import raised_alarms
from edgeopt.refusals import sentence
from edgeopt.web.access import needs, token_in
from edgeopt.web.asking import SPANS_S, answer_of, asked_page, asked_span, asked_time_s, present_of
from edgeopt.web.documents import ahead, charts, machines, status
from edgeopt.web.site import Site
from edgeopt.web.views.labels import in_words
from edgeopt.web.views.trends import read_trends

_FLEET_S, _BUSY_FLEET_S, _MACHINE_S = 1.5, 3.5, 0.5
_WINDOW_S, _CURVES_S = (2, 30), (4, 60)  # when the box has time to spare, and when it has none
_PAST_S, _LONGEST_SPAN_S = 600, 31 * 86400


class Api:
    def __init__(self, site: Site) -> None:
        self._site, self.routes = site, Blueprint("api", __name__, url_prefix="/api")
        rules: dict[str, Callable[..., Any]] = {
            "/machines": self.fleet,
            "/machines/<name>": self.machine,
            "/machines/<name>/window": self.machine_window,
            "/machines/<name>/toolpath": self.toolpath,
            "/machines/<name>/trends": self.trends,
            "/recommendations/<id_>": self.recommendation,
            "/recommendations/<id_>/window": self.window,
        }
        for rule, view in rules.items():
            self.routes.add_url_rule(rule, view_func=view)
        self.routes.post("/machines/<name>/command")(self.command)

    def fleet_now(self) -> tuple[dict[str, Any], bytes]:
        site, asked = self._site, request.args
        find, condition = asked.get("find", "").strip(), asked.get("condition", "")
        if condition and condition not in status.CONDITIONS:
            abort(400, f"condition is one of {', '.join(status.CONDITIONS)}.")
        page = asked_page()
        fresh_s = _BUSY_FLEET_S if site.is_busy() else _FLEET_S
        roll = site.states.get("fleet", lambda: machines.read_roll(site), fresh_s)
        return site.states.get(
            ("fleet", roll.ts, find, condition, page),
            lambda: _encoded(machines.fleet_of(site, roll, find, condition, page)),
            _BUSY_FLEET_S,
        )

    def machine_now(self, name: str, fresh_s: float = _MACHINE_S) -> tuple[dict[str, Any], bytes]:
        site = self._site
        return site.states.get((name,), lambda: _encoded(machines.machine_of(site, name)), fresh_s)

    def fleet(self) -> Response:
        return _json(self.fleet_now()[1])

    def machine(self, name: str) -> Response:
        return _json(self.machine_now(name)[1])

    def machine_window(self, name: str) -> Response:
        cut = self.machine_now(name, 3 * _MACHINE_S)[0]["cut"]
        if not cut:
            abort(404, "There is no recent cut that the model covers.")
        return self._chart((name, cut["setup"]), lambda: self._window(cut["id"]), *_WINDOW_S)

    def window(self, id_: str) -> Response:
        return self._chart(id_, lambda: self._window(id_), _PAST_S)

    def recommendation(self, id_: str) -> Response:
        with self._site.connect() as connection:
            answer = answer_of(connection, id_)
        known = {"inputs": answer.inputs, "applied": answer.applied}
        return _json(_encoded({"recommendation": answer.message} | known)[1])

    def toolpath(self, name: str) -> Response:
        self.machine_now(name, 3 * _MACHINE_S)
        live = self._site.live
        version = live(ahead.version_followed, name) or abort(404, ahead.NOT_FOLLOWED)
        return self._chart((name, version), lambda: live(ahead.path_of, name), _PAST_S)

    def trends(self, name: str) -> Response:
        site, span_s = self._site, float(SPANS_S[asked_span()])
        since_s, until_s, around_s = (
            asked_time_s(site.shop, end) if end in request.args else None
            for end in ("since", "until", "around")
        )
        if around_s and not until_s:  # what came of a moment is seen too
            until_s = max(min(around_s + span_s / 5, time.time()), around_s)
        if since_s and not 0 < (until_s or time.time()) - since_s <= _LONGEST_SPAN_S:
            abort(400, "since must lie before until, by 31 days at most.")

        def gather() -> dict[str, Any]:
            end_s = until_s or time.time()
            start_s = since_s or end_s - span_s
            with site.connect() as connection:
                present_of(connection, name)
                trends = read_trends(connection, site.setups, name, start_s, end_s)
                alarms = charts.alarms_of(raised_alarms(connection, name, start_s, end_s))
            drawn = {"panels": charts.panels_of(trends, site.units()), "alarms": alarms}
            return charts.time_axis_of(site.shop, start_s, end_s) | drawn

        return self._chart((name, span_s, since_s, until_s), gather, *_CURVES_S)

    @needs("operator")
    def command(self, name: str) -> Response:
        assert self._site.service is not None, "there are no users without a service"
        service, units = self._site.service, self._site.units()
        if name not in service.config.machines:
            abort(404, f'There is no machine "{name:.64}" in the configuration of this box.')
        try:
            body = from_json(request.get_data(), allow_inf_nan=False)
        except ValueError:
            body = None
        if not isinstance(body, dict):
            abort(400, 'The body must be a JSON object, such as {"command": "chatter"}.')
        try:
            result = service.tell(name, body, g.user.name, "api" if token_in(request) else "page")
        except TimeoutError as error:
            abort(503, str(error))
        except InputError as error:
            words = sentence(str(error).removeprefix(UNCONFIRMED).rstrip("."))
            abort(409 if str(error).startswith(UNCONFIRMED) else 400, in_words(words, units))
        finally:  # a refused one is listed too
            self._site.forget(name)
        words = in_words(result.get("outcome") or "", units)
        return _json(_encoded(result | {"words": words})[1])

    def _window(self, id_: str) -> dict[str, Any]:
        site = self._site
        with site.connect() as connection:
            answer = answer_of(connection, id_)
            posed = site.setups.posed(connection, answer)
        if posed is None:
            abort(404, "This answer has no process window.")
        stamps = {"version": machines.version_of(answer), "time": site.clock(answer.message["ts"])}
        return charts.window_of(posed, answer, site.units()) | stamps

    def _chart(self, key: Hashable, gather: Callable[[], Any], *ages_s: float) -> Response:
        key = request.endpoint, key, self._site.units()
        return _json(self._site.charts.get(key, lambda: _encoded(gather())[1], *ages_s))


def _encoded(document: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
    return document, to_json(document, inf_nan_mode="null")


def _json(body: bytes) -> Response:
    return Response(body, mimetype="application/json")
