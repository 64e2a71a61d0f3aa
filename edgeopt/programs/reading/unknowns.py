"""Codes that are not known to be harmless. Each ends what it could have changed."""

import re
from collections.abc import Collection

from edgeopt.programs.reading.block import Unknown
from edgeopt.programs.reading.offsets import Offsets
from edgeopt.programs.reading.spindle import Spindle
from edgeopt.programs.reading.state import State


def code_names(codes: Collection[str]) -> frozenset[str]:
    """As the warnings spell them: "m 08" is M8. Heidenhain's STOP is an M0."""
    names = {re.sub(r"^([A-Z#])0+(?=\d)", r"\1", "".join(code.upper().split())) for code in codes}
    return frozenset("M0" if name == "STOP" else name for name in names)


class Unknowns:
    def __init__(
        self, state: State, offsets: Offsets, spindle: Spindle, harmless: frozenset[str]
    ) -> None:
        self._state, self._offsets, self._spindle = state, offsets, spindle
        self._harmless = harmless

    def is_harmless(self, code: str) -> bool:
        return code in self._harmless

    @staticmethod
    def advice(cause: str, code: str) -> str:
        detail = f"{cause}, so the stock's place is not known from here on"
        return detail + _remedy(code)

    def meet(self, unknown: Unknown) -> None:
        """A write to a variable; or a call, a G code or a word, which may also move the tool."""
        state, detail = self._state, self._detail(unknown)
        if unknown.kind == "offset":
            state.warn(unknown.kind, detail)
        else:
            state.give_up(unknown.kind, detail, may_cut=False)
            state.set("motion", -1.0)
        self._offsets.forget()
        if unknown.kind in ("missing_call", "macro"):
            self._forget_the_cut()

    def meet_m_code(self, code: str) -> None:
        """A machine's maker can bind any macro to an M code."""
        state = self._state
        cause = f"{code} is not known, and may change F and S"
        state.warn("unknown_code", self._detail(Unknown("unknown_code", code, cause)))
        state.checkpoint()
        state.need_feed()
        state.fix_speed()
        if state.cuts:
            self._offsets.forget()
        self._forget_the_cut()

    def _detail(self, unknown: Unknown) -> str:
        if self._state.cuts:
            return self.advice(unknown.cause, unknown.code)
        return unknown.cause + _remedy(unknown.code)

    def _forget_the_cut(self) -> None:
        self._spindle.suspect_change()
        self._state.doubts.update(("feed", "speed"))


def _remedy(code: str) -> str:
    return f". If {code} changes nothing, list it in harmless_codes" if code else ""
