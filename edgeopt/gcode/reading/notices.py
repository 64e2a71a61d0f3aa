"""Warnings, folded so that a program of a million blocks gives a list that can be read."""

from collections import Counter, defaultdict

from edgeopt.gcode.moves import Notice

MAX_STRETCHES = 8  # of one warning
MAX_DETAILS = 30  # of one kind
_NEAR_LINES = 3


class Notices:
    def __init__(self) -> None:
        self._lines: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._details: Counter[str] = Counter()

    def add(self, index: int, kind: str, detail: str) -> None:
        if (kind, detail) not in self._lines:
            self._details[kind] += 1
            if self._details[kind] > MAX_DETAILS:
                detail = "more of this kind"
        self._lines[kind, detail].append(index + 1)

    def folded(self) -> list[Notice]:
        notices = []
        for (kind, detail), lines in self._lines.items():
            stretches: list[list[int]] = []
            for line in sorted(set(lines)):
                is_full = len(stretches) == MAX_STRETCHES
                if is_full or (stretches and line - stretches[-1][-1] <= _NEAR_LINES):
                    stretches[-1].append(line)
                else:
                    stretches.append([line])
            for stretch in stretches:
                more = f" ({len(stretch):,} lines, to line {stretch[-1]})" if stretch[1:] else ""
                notices.append(Notice(stretch[0], kind, detail + more))
        return sorted(notices)
