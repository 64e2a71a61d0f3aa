"""What some cutting took, what our advice saved on it, and what more it could have."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from edgeopt.cutting.savings import Spent


class Account(NamedTuple):
    """`saved` was seen in telemetry. `could_save` is advice that was not taken."""

    spent: Spent
    saved: Spent
    could_save: Spent

    @classmethod
    def of(cls, sums: Sequence[float]) -> "Account":
        """From the columns `tables.SAVINGS`."""
        return cls(Spent(*sums[:4]), Spent(*sums[4:8]), Spent(*sums[8:]))

    @property
    def programmed(self) -> Spent:
        return _sum([self.spent, self.saved])

    def percent(self, kind: str, measure: str) -> float | None:
        """Of what the programmed values would have taken."""
        whole: float = getattr(self.programmed, measure)
        return 100 * getattr(getattr(self, kind), measure) / whole if whole > 0 else None

    def as_json(self) -> dict[str, Any]:
        amounts = {"programmed": self.programmed, **self._asdict()}
        return {kind: spent._asdict() for kind, spent in amounts.items()} | {
            f"{kind}_percent": {measure: self.percent(kind, measure) for measure in Spent._fields}
            for kind in ("saved", "could_save")
        }


def total_of(accounts: Iterable[Account]) -> Account:
    accounts = list(accounts)
    return Account(*(_sum([account[i] for account in accounts]) for i in range(3)))


def listed(key: str, accounts: dict[Any, Account]) -> list[dict[str, Any]]:
    return [{key: name} | account.as_json() for name, account in accounts.items()]


def in_number_order(name: str) -> tuple[bool, str, str]:
    """Tool 2 comes before tool 10, and mill2 before mill10."""
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())
    return not name.isdigit(), padded, name


def _sum(amounts: Sequence[Spent]) -> Spent:
    return Spent(*map(sum, zip(*amounts, strict=True)))
