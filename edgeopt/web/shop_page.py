"""The shop's view: how the machines spent their shifts, and a program's parts side by side."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from flask import Blueprint, Response, abort, jsonify, render_template, request

from edgeopt.cutting.recommendation import timestamp
from edgeopt.errors import InputError
from edgeopt.history.accounts import in_number_order
from edgeopt.history.answers import epoch_s
from edgeopt.history.odd_parts import read_comparison, read_run_counts
from edgeopt.history.periods import Period, period_of
from edgeopt.history.shop_time import ShopTime
from edgeopt.history.time_use import ByShift, read_machines, read_time_use, total_of
from edgeopt.web.asking import asked_page, paged, present_of
from edgeopt.web.site import Site

_AGES_S, _LONG_AGES_S = (5, 60), (60, 600)  # when the box has time to spare, and when it has none
_LONG_S, _LONGEST_DAYS = 2 * 86400, 366

Document = dict[str, Any]


class _Asked(NamedTuple):
    """`until_s` is the end of the present minute at the latest."""

    since_s: float
    until_s: float
    now_s: float


class ShopPage:
    def __init__(self, site: Site) -> None:
        self._site, self.routes = site, Blueprint("shop", __name__)
        rules: dict[str, Callable[..., Any]] = {
            "/shop": self.page,
            "/shop/<name>": self.page,
            "/api/shop": self.document,
            "/api/shop/<name>": self.document,
        }
        for rule, view in rules.items():
            self.routes.add_url_rule(rule, view_func=view)

    def document(self, name: str | None = None) -> Response:
        try:
            return jsonify(self._shared(name, lambda view: view))
        except _BadPeriod as error:
            abort(400, str(error))

    def page(self, name: str | None = None) -> tuple[str, int]:
        shown = {
            "name": name,
            "period": _given("since", "until"),
            "kept": _given("find", "program"),
        }

        def draw(view: Document) -> Document:
            figures = render_template("shop_times.html", view=view, **shown)
            return {"view": view, "figures": figures}

        try:
            drawn, status = self._shared(name, draw), 200
        except _BadPeriod as error:  # the form stays, with what was typed
            drawn, status = {"failure": str(error)}, 400
        periods = _ready_periods(self._site.shop)
        return render_template("shop.html", periods=periods, **shown, **drawn), status

    def _period(self) -> _Asked:
        """Dates are in the zone that the page shows."""
        shop, now_s = self._site.shop._replace(is_configured=True), time.time()
        since, until = request.args.get("since"), request.args.get("until")
        try:
            period = period_of(since or until or "today", until, shop, now_s, ("since", "until"))
        except InputError as error:
            raise _BadPeriod(error) from None
        since_s, next_minute_s = epoch_s(f"{period.since}Z"), 60 * (now_s // 60 + 1)
        until_s = min(epoch_s(f"{period.until}Z"), next_minute_s) if period.until else next_minute_s
        if since_s >= until_s:
            raise _BadPeriod("This period has not begun yet.")
        if since_s < 0 or until_s - since_s > _LONGEST_DAYS * 86400 + 3600:
            raise _BadPeriod(f"A period may last {_LONGEST_DAYS} days at most, from 1970 on.")
        return _Asked(since_s, until_s, now_s)

    def _shared(self, name: str | None, finish: Callable[[Document], Document]) -> Document:
        site, asked = self._site, self._period()

        def make() -> Document:
            return finish(_shop(site, asked) if name is None else _machine(site, asked, name))

        key = request.full_path, asked.since_s, repr(site.shop), site.units()
        is_long = asked.until_s - asked.since_s > _LONG_S
        return site.charts.get(key, make, *(_LONG_AGES_S if is_long else _AGES_S))


class _BadPeriod(Exception):
    """Unlike an InputError from the history, this is the asker's to mend."""


def _given(*keys: str) -> dict[str, str]:
    return {key: request.args[key] for key in keys if request.args.get(key)}


def _shop(site: Site, asked: _Asked) -> Document:
    find = request.args.get("find", "").strip().casefold()
    page = asked_page()
    with site.connect() as connection:
        known = read_machines(connection, *asked[:2], site.config.machines if site.config else ())
        found = sorted((each for each in known if find in each.casefold()), key=in_number_order)
        shown, paging = paged(found, page)
        uses = read_time_use(connection, shown, site.shop, asked[:2], asked.now_s)
    shifts = next(iter(uses.values()), {})
    total = {shift: total_of(each[shift] for each in uses.values()) for shift in shifts}
    return _heading(site, asked) | {
        **paging,
        "total": _times(total),
        "machines": [{"machine": name} | _times(each) for name, each in uses.items()],
    }


def _machine(site: Site, asked: _Asked, name: str) -> Document:
    period = Period(timestamp(asked.since_s)[:16], timestamp(asked.until_s)[:16])
    with site.connect() as connection:
        present_of(connection, name)
        uses = read_time_use(connection, [name], site.shop, asked[:2], asked.now_s)
        counts = read_run_counts(connection, name, period)
        program = request.args.get("program") or next(iter(counts), "")
        compared = read_comparison(connection, name, program if program in counts else "", period)
    return {
        **_heading(site, asked),
        "machine": name,
        **_times(uses[name]),
        "programs": [{"program": each, "runs": runs} for each, runs in counts.items()],
        "program": program or None,
        **compared._asdict(),
        "parts": [part._asdict() for part in compared.parts],
    }


def _heading(site: Site, asked: _Asked) -> Document:
    since, until = timestamp(asked.since_s), timestamp(min(asked.until_s, asked.now_s))
    return {"since": since, "until": until, "time_zone": site.shop.zone_name}


def _times(uses: ByShift) -> Document:
    shifts = [{"shift": shift} | use._asdict() for shift, use in uses.items()]
    return total_of(uses.values())._asdict() | {"shifts": shifts}


def _ready_periods(shop: ShopTime) -> dict[str, dict[str, str]]:
    """A shift's name stands for the last such shift, whole even if it passes midnight."""
    today = shop.local(time.time()).date()
    return {
        "Today": {"since": "today", "until": "today"},
        "Yesterday": {"since": "yesterday", "until": "yesterday"},
        "7 days": {"since": str(today - timedelta(6)), "until": "today"},
        "30 days": {"since": str(today - timedelta(29)), "until": "today"},
        **{f"Latest {name}": {"since": name, "until": name} for name in shop.shifts},
    }
