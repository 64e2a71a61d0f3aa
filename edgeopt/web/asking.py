"""Finds what an address names, or says why not."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from flask import abort, request
from sqlalchemy import Connection

from edgeopt.errors import InputError
from edgeopt.history import answers
from edgeopt.history.answers import Present, Stored
from edgeopt.history.periods import moment_of
from edgeopt.history.shop_time import ShopTime

SPANS_S = {"10min": 600, "1h": 3600, "8h": 8 * 3600, "24h": 86400, "7d": 7 * 86400}
_LAST_S, _PER_PAGE = 9.56e10, 48

Item = TypeVar("Item")


def asked_span() -> str:
    span = request.args.get("span", "10min")
    return span if span in SPANS_S else abort(400, f"span is one of {', '.join(SPANS_S)}.")


def asked_page() -> int:
    page = request.args.get("page", 0 if "page" in request.args else 1, int)
    return page if 1 <= page < 1e6 else abort(400, "page is a whole number, from 1.")


def paged(found: Sequence[Item], page: int) -> tuple[Sequence[Item], dict[str, int]]:
    """That page's items, and its `page` and `pages`. One past the end gives the last."""
    pages = max(1, -(-len(found) // _PER_PAGE))
    page = min(page, pages)
    return found[(page - 1) * _PER_PAGE : page * _PER_PAGE], {"page": page, "pages": pages}


def asked_time_s(shop: ShopTime, name: str) -> float:
    try:
        at_s = moment_of(request.args.get(name, ""), shop, what=name)
    except InputError as error:
        abort(400, str(error))
    return at_s if 0 < at_s < _LAST_S else abort(400, f"{name} must lie between 1970 and 5000.")


def present_of(connection: Connection, name: str, known: Mapping[str, Stored] = {}) -> Present:
    found = name.isprintable() and answers.read_fleet(connection, name, known)
    return found[0] if found else abort(404, f'There is no machine "{name:.64}".')


def answer_of(connection: Connection, id_: str) -> Stored:
    found = id_.isprintable() and answers.read_answer(connection, id_)
    return found or abort(404, f'The history has no recommendation with the id "{id_:.64}".')
