"""Changes to a program's bytes, in the style in which the file itself is written."""

import re
from collections import defaultdict
from collections.abc import Mapping
from operator import itemgetter

from edgeopt.gcode.reading import Program
from edgeopt.gcode.reading.source import SHORT_LINE
from edgeopt.gcode.writing.style import Feed, Style, tail_of, value_of

_BLOCK_NUMBER = re.compile(rb"(?m)^([ /]*)(\d+)")
_LABEL = re.compile(rb" *((?:[N:] *\d+)? *(?:[A-Z_]{2}\w*:)?)")
_QUOTED = re.compile(rb'"[^"\n]*"|<[^>\n]*>')
_ONE_NAME = re.compile(rb"[\w$]+")
_KLARTEXT_M = re.compile(rb" +M\d")


class Text:
    """Lines count from 1. Words are found in the source's code, where comments are blank."""

    def __init__(self, program: Program) -> None:
        self._source = source = program.source
        self._data, self._starts = source.data, source.starts.tolist()
        self._code = _QUOTED.sub(lambda quoted: b'"' * len(quoted[0]), source.code)
        self._is_klartext = source.dialect == "heidenhain"
        self._feed_modes = (95, 98, 99) if program.is_lathe else (94, 95)
        self._style = Style(source)
        self._patches: list[tuple[int, int, bytes]] = []
        self._growth: dict[int, int] = defaultdict(int)
        self._unlabelled: set[int] = set()
        self._has_new_blocks = False
        self.added_before: list[int] = []

    def _find(self, letter: bytes, line: int) -> re.Match[bytes] | None:
        start = self._code.find(letter, self._starts[line - 1], stop := self._starts[line])
        return None if start < 0 else self._style.words[letter].search(self._code, start, stop)

    def _find_all(self, name: bytes, line: int) -> list[re.Match[bytes]]:
        return list(
            self._style.words[name].finditer(self._code, *self._starts[line - 1 : line + 1])
        )

    def _replace(self, line: int, start: int, stop: int, text: bytes) -> None:
        self._patches.append((start, stop, text))
        self._growth[line] += len(text) - (stop - start)

    def _take_out(self, line: int, start: int, stop: int) -> bytes:
        """Removes a word, with one space beside it."""
        has_space = self._data[stop : stop + 1] == b" "
        self._replace(line, start, stop + has_space, b"")
        return self._data[start:stop]

    def _take_label(self, line: int) -> list[bytes]:
        """The N word goes to the first new line, so that a jump or a restart there misses none."""
        label = _LABEL.match(self._code, self._starts[line - 1], self._starts[line])
        if not (label and label[1]) or line in self._unlabelled:
            return []
        self._unlabelled.add(line)
        return [self._take_out(line, label.start(1), label.start(1) + len(label[1].rstrip()))]

    def set_speed(self, line: int, speed: float) -> None:
        if word := self._find(b"S", line):
            self._replace(line, *word.span(2), b"%d" % speed + tail_of(word[2]))

    def set_feeds(self, feeds: Mapping[int, Feed], unless_stated: Mapping[int, Feed]) -> None:
        """By line. Those `unless_stated` go only where there is no F yet."""
        code, starts, style = self._code, self._starts, self._style
        for line, feed in {**unless_stated, **feeds}.items():
            words = code[(start := starts[line - 1]) : starts[line]]
            if len(words) <= SHORT_LINE and b"F" not in words and not self._is_klartext:  # most
                end = start + len(words.rstrip())
                self._patches.append((end, end, style.space + style.f + style.feed(feed)))
            elif line in feeds or not self._find(b"F", line):
                self._set_feed(line, feed)

    def set_number(self, line: int, span: tuple[int, int], value: float) -> None:
        """A number that a variable is given."""
        start, stop = (self._starts[line - 1] + at for at in span)
        self._replace(line, start, stop, self._style.like(self._code[start:stop], value))

    def scale_word(self, line: int, span: tuple[int, int], new: float, old: float) -> None:
        start, stop = (self._starts[line - 1] + at for at in span)
        self._replace(line, start, stop, self._scaled(line, span, new, old))

    def add_held_feed(
        self, line: int, like_line: int, span: tuple[int, int], new: float, old: float
    ) -> None:
        """The F word of another line, scaled."""
        head = self._style.space + self._style.f + b"=" * (self._source.dialect == "siemens")
        end = self._place_for_feed(line)
        self._replace(line, end, end, head + self._scaled(like_line, span, new, old))

    def _scaled(self, line: int, span: tuple[int, int], new: float, old: float) -> bytes:
        text = self._data[slice(*(self._starts[line - 1] + at for at in span))]
        if new == old:
            return text
        if self._is_klartext:  # whose words take no expression
            return self._style.like(b"", new)
        factor = b"*" + self._style.like(b"", new)
        factor += b"/" + self._style.like(b"", old) if old != 1 else b""
        if self._source.dialect == "iso":
            return b"[%b%b]" % (text, factor)
        return (text if _ONE_NAME.fullmatch(text) else b"(%b)" % text) + factor

    def _place_for_feed(self, line: int) -> int:
        """On a Heidenhain, F comes before M."""
        code = self._code[(start := self._starts[line - 1]) : self._starts[line]]
        before_m = _KLARTEXT_M.search(code) if self._is_klartext else None
        return int(start + (before_m.start() if before_m else len(code.rstrip())))

    def _set_feed(self, line: int, feed: Feed) -> None:
        start, stop = self._starts[line - 1], self._starts[line]
        text = self._style.feed(feed)
        if word := self._find(b"F", line):
            first, last = word.span(2)
        else:
            first = last = self._place_for_feed(line)
            text = self._style.space + self._style.f + text
        is_short = stop - start <= SHORT_LINE
        if is_short or self._growth[line] + len(text) - last + first <= self._source.room(line - 1):
            self._patches.append((first, last, text))
            return
        # What says how F is meant goes with it.
        words = self._take_label(line)
        for mode in self._find_all(b"G", line):
            if value_of(mode[2]) in self._feed_modes:
                words.append(self._take_out(line, *mode.span()))
        if word:
            self._take_out(line, *word.span())
        self._add_move(line, words, feed)

    def add_feed_line(self, line: int, feed: Feed) -> None:
        self._add_move(line, [b"G1"] * self._source.is_marlin, feed)  # it takes no bare F

    def add_comments(self, line: int, comments: list[bytes]) -> None:
        for comment in comments:
            self._add_line(line, [comment], b" ", is_indented=False)

    def _add_move(self, line: int, words: list[bytes], feed: Feed) -> None:
        words.append(self._style.f + self._style.feed(feed))
        self._add_line(line, [b"L", *words] if self._is_klartext else words, self._style.space)

    def _add_line(
        self, line: int, words: list[bytes], space: bytes, is_indented: bool = True
    ) -> None:
        """Before `line`, with its indent and its line end."""
        start, stop = max(self._starts[line - 1], self._source.lead_in), self._starts[line]
        text = self._data[start:stop]
        indent = text[: len(text) - len(text.lstrip(b" \t"))] * is_indented
        if stop > len(self._data):  # the last line, which has no end
            text = self._data[:start][-3:]
        ending = text[len(text.rstrip(b"\r\n")) :][-2:].replace(b"\n\n", b"\n") or b"\n"
        if self._is_klartext:
            beside = (self._source.line(at).encode() for at in (line - 2, line - 1))
            words = [b"0"] * any(map(_BLOCK_NUMBER.match, beside)) + words
            self._has_new_blocks = True
        self._patches.append((start, start, indent + space.join(words) + ending))
        self.added_before.append(line)

    def split(
        self,
        line: int,
        pieces: list[tuple[float, float]],
        steps: list[float],
        is_incremental: bool,
        decimals: int,
        is_feed_bare: bool,
    ) -> None:
        """New lines take the `pieces`, each a share and a feed, and the old line takes the rest.

        `steps` is the whole move along X, Y and Z, in the units of its words.
        """
        lines = [self._take_label(line), *([] for _ in pieces[1:])]
        for mode in self._find_all(b"G", line) if self._find(b"G", line) else ():
            # A restart at the first piece needs all the modes that the line states.
            for words in lines if value_of(mode[2]) == 1 else lines[:1]:
                words.append(self._data[slice(*mode.span())])
        for word in self._find_all(b"axis", line):
            name, value = word[1], value_of(word[2])
            step = steps[b"XYZUVW".index(name[-1]) % 3]
            if not step:
                continue
            prefix, suffix = self._data[word.start() : word.start(2)], b")" * (b"(" in word[0])
            is_step, gone = is_incremental or name not in b"XYZ" or bool(suffix), 0.0
            for words, (share, _) in zip(lines, pieces, strict=True):
                if is_step:
                    number = round(share * value, decimals) - gone
                    gone += number
                else:
                    number = value - (1 - share) * step
                words.append(prefix + self._style.coordinate(number, decimals) + suffix)
            if is_step:
                self._replace(line, *word.span(2), self._style.coordinate(value - gone, 9))
        for words, (_, feed) in zip(lines, pieces, strict=True):
            self._add_move(line, words, (feed, is_feed_bare))

    def result(self) -> bytes:
        parts: list[bytes] = []
        done = 0
        for start, stop, text in sorted(self._patches, key=itemgetter(0, 1)):
            parts += (self._data[done:start], text)
            done = stop
        data = b"".join([*parts, self._data[done:]])
        lead_in = self._source.lead_in
        return data[:lead_in] + _renumbered(data[lead_in:]) if self._has_new_blocks else data


def _renumbered(data: bytes) -> bytes:
    """A Heidenhain's blocks count up by one, from 0."""
    numbers = iter(range(len(data)))
    return _BLOCK_NUMBER.sub(lambda block: b"%b%d" % (block[1], next(numbers)), data)
