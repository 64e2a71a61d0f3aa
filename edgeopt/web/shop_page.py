"""The shop's view: how the machines spent their shifts, and a program's parts side by side."""

import time
from collections.abc import Callable, Hashable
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
from edgeopt.web.asking import present_of
from edgeopt.web.documents.machines import PER_PAGE
from edgeopt.web.site import Site

_AGES_S = 5, 60  # when the box has time to spare, and when it has none
_LONGEST_DAYS = 366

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
            return jsonify(self._shared(name, self._period()))
        except _BadPeriod as error:
            abort(400, str(error))

    def page(self, name: str | None = None) -> tuple[str, int]:
        shown: Document = {"name": name, "periods": _ready_periods(self._site.shop)}
        try:
            shown["view"] = self._shared(name, self._period())
        except _BadPeriod as error:  # the form stays, with what was typed
            return render_template("shop.html", failure=str(error), **shown), 400
        return render_template("shop.html", **shown), 200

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

    def _shared(self, name: str | None, asked: _Asked) -> Document:
        site, given = self._site, request.args
        key: Hashable = "shop", name, asked[:2], repr(site.shop)
        if name is not None:
            program = given.get("program", "")
            return site.charts.get(
                (key, program), lambda: _machine(site, asked, name, program), *_AGES_S
            )
        if not 1 <= (page := given.get("page", 0 if "page" in given else 1, int)) < 1e6:
            abort(400, "page is a whole number, from 1.")
        find = given.get("find", "").strip().casefold()
        return site.charts.get((key, find, page), lambda: _shop(site, asked, find, page), *_AGES_S)


class _BadPeriod(Exception):
    pass


def _shop(site: Site, asked: _Asked, find: str, page: int) -> Document:
    with site.connect() as connection:
        known = read_machines(connection, *asked[:2], site.config.machines if site.config else ())
        found = sorted((each for each in known if find in each.casefold()), key=in_number_order)
        pages = max(1, -(-len(found) // PER_PAGE))
        shown = found[(min(page, pages) - 1) * PER_PAGE :][:PER_PAGE]
        uses = read_time_use(connection, shown, site.shop, asked[:2], asked.now_s)
    shifts = next(iter(uses.values()), {})
    total = {shift: total_of(each[shift] for each in uses.values()) for shift in shifts}
    return _heading(site, asked) | {
        "page": min(page, pages),
        "pages": pages,
        "total": _times(total),
        "machines": [{"machine": name} | _times(each) for name, each in uses.items()],
    }


def _machine(site: Site, asked: _Asked, name: str, program: str) -> Document:
    period = Period(timestamp(asked.since_s)[:16], timestamp(asked.until_s)[:16])
    with site.connect() as connection:
        present_of(connection, name)
        uses = read_time_use(connection, [name], site.shop, asked[:2], asked.now_s)
        counts = read_run_counts(connection, name, period)
        program = program or next(iter(counts), "")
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
        **{
            f"{n} days": {"since": str(today - timedelta(n - 1)), "until": "today"} for n in (7, 30)
        },
        **{f"Latest {name}": {"since": name, "until": name} for name in shop.shifts},
    }
