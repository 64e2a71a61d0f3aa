"""Which text of each program a controller has loaded.

It goes on with that text when the file changes. So a new text is not believed until the program
begins again, whatever was reported in between, and even after a restart.
"""

import json
import math
from dataclasses import dataclass

from edgeopt.plan.track import Track

_MOST_KEPT = 32
_CHANGED = "The program's file changed while it ran. It is followed again from its next start."


@dataclass
class _Text:
    """`part_s` is the start of the last part that ran it."""

    digest: str
    part_s: float | None
    lowest: float = math.inf  # line, since its track was withdrawn
    last_line: int = 0  # before that
    has_rewound: bool = False

    def see(self, line: int) -> None:
        self.has_rewound |= line < (self.last_line if self.lowest == math.inf else self.lowest)
        self.lowest = min(self.lowest, line)

    def has_begun_again(self, track: Track) -> bool:
        first_feed = min(int(track.until_s.searchsorted(0, "right")), len(track.line) - 1)
        first_line = int(track.line[first_feed])
        is_near_top = self.lowest <= max(first_line, track.last_line / 10)
        return self.lowest < first_line or (is_near_top and self.has_rewound)


class LoadedTexts:
    def __init__(self) -> None:
        self._texts: dict[str, _Text] = {}
        self.is_unsaved = False

    def believed(
        self,
        program: str,
        answer: Track | str,
        digest: str,
        line: int | None,
        part_s: float | None = None,
        *,
        is_called: bool = False,
    ) -> Track | str:
        """The file's track, or why there is none. A subprogram is loaded with its caller."""
        text = self._texts.get(program)
        if text and not (isinstance(answer, Track) and digest == text.digest):
            if line and not (is_called and part_s == text.part_s):
                text.see(line)
            if isinstance(answer, Track) and not text.has_begun_again(answer):
                return _CHANGED
        if isinstance(answer, Track):
            self.is_unsaved |= not text or (text.digest, text.part_s) != (digest, part_s)
            self._texts.pop(program, None)
            self._texts[program] = _Text(digest, part_s, last_line=line or 0)
            if len(self._texts) > _MOST_KEPT:
                del self._texts[next(iter(self._texts))]
        return answer

    def goes_on(self, program: str, digest: str, line: int | None, part_s: float | None) -> bool:
        """The quick way of `believed`, for a text that is followed. It notes only the line."""
        text = self._texts.get(program)
        if not (text and text.digest == digest and text.part_s == part_s):
            return False
        text.last_line = line or 0
        return True

    def stored(self) -> str:
        self.is_unsaved = False
        return json.dumps({name: (each.digest, each.part_s) for name, each in self._texts.items()})

    def restore(self, text: str) -> None:
        self._texts = {name: _Text(*fields) for name, fields in json.loads(text).items()}
