"""The F and S in force along a text that has a known path. It reads only what our posts write."""

import cmath
import math
import re
from typing import NamedTuple

import numpy as np

_COMMENT = re.compile(r"\(.*?\)|;.*")
_WORD = re.compile(r"([A-Z]+) *([-+]?[\d.]+)")
_NO_MOVE = re.compile(r"G(0?4|10|28|50|52|58|92|43\.1)(?![\d.])|[#$]|TRANS|CYCL|BLK|PGM|CC ")
_BLOCK_NUMBER = re.compile(r"^\d+ +")
_ONLY_FEED = re.compile(r"(N\d+ *)?F[\d.]+")
_ROUNDING_MM = 0.008


class PathChanged(Exception):
    pass


class Schedule(NamedTuple):
    """A row for each feed block: how far along the feed moves it ends, its F in mm, and its S."""

    end_mm: np.ndarray
    feed: np.ndarray
    speed: np.ndarray

    def at(self, along_mm):
        rows = np.minimum(np.searchsorted(self.end_mm, along_mm), len(self.end_mm) - 1)
        return self.feed[rows], self.speed[rows]


def _feed_blocks(case, text):
    at, feed, speed, centre, is_rapid = [0.0, 0.0, 0.0], math.nan, math.nan, 0j, True
    scales = (case.unit_mm / (2 if case.is_lathe else 1), case.unit_mm, case.unit_mm)
    for line in _COMMENT.sub("", text).splitlines():
        pairs = _WORD.findall(line)
        words = {name: float(value) for name, value in pairs}
        if "CC " in line:
            centre = complex(words["X"], words["Y"])
        if _NO_MOVE.search(line):
            continue
        feed, speed = words["F"] * case.unit_mm if "F" in words else feed, words.get("S", speed)
        if case.dialect == "heidenhain":
            is_rapid = "FMAX" in line
        for code in (float(value) for name, value in pairs if name == "G"):
            is_rapid = code == 0 if code <= 3 else is_rapid
        if "IPA" in words:
            end = centre + (complex(*at[:2]) - centre) * cmath.rect(1, math.radians(words["IPA"]))
            words |= {"X": end.real, "Y": end.imag}
        if words.keys() & "XYZ":
            axes = zip("XYZ", scales, at, strict=True)
            at = [words[axis] * scale if axis in words else was for axis, scale, was in axes]
            if not is_rapid:
                yield at, feed, speed


def read_schedule(case, text):
    rows, done_mm, blocks = [], 0.0, _feed_blocks(case, text)
    for move in case.feed_moves:
        length_mm = move.length_mm
        for at, feed, speed in blocks:
            if (left_mm := math.dist(at, move.end)) < _ROUNDING_MM:
                rows.append((done_mm := done_mm + length_mm, feed, speed))
                break
            if move.sweep_rad or math.dist(move.start, at) + left_mm > length_mm + _ROUNDING_MM:
                raise PathChanged(f"{at} is not on the way to {move.end}")
            rows.append((done_mm + length_mm - left_mm, feed, speed))
        else:
            raise PathChanged(f"it ends before {move.end}")
    if extra := next(blocks, None):
        raise PathChanged(f"it goes on to {extra[0]}")
    return Schedule(*np.array(rows).T)


def fenced_lines(text):
    """Without Heidenhain's block numbers, and lines that only put a feed back."""
    stretches = re.findall(r"EDGEOPT OFF(.*?)EDGEOPT ON", text, re.DOTALL)
    lines = (_BLOCK_NUMBER.sub("", line) for each in stretches for line in each.splitlines())
    return [line for line in lines if not _ONLY_FEED.fullmatch(line)]
