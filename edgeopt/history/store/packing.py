"""Stores a JSON text as its numbers alone, since the rest is the same from message to message.

    text     {"n_rpm":3500,"z_mm":-2.5}
    shape    {"n_rpm":   ,"z_mm":   }     stored once, in `shapes`
    numbers  3500 c b2a5 c                half a byte a character: a is ".", b is "-", c ends one

It knows nothing of JSON, so each text comes back to the letter. The views put the two together in
plain SQL, which no compressor would allow.
"""

import hashlib
import json
import time
from binascii import unhexlify
from typing import Any

from sqlalchemy import Connection, Table, delete, exists, select

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store import tables
from edgeopt.history.store.calendar import DAY_S

_NUMERALS, _BLANKS, _HIDDEN_BLANKS = b"0123456789.-", b" \t\n\r", b"\2\3\4\5"
# Each turns what is not wanted into blanks, for `split`: five times quicker than a pattern.
_ONLY_NUMBERS = bytes(
    dict(zip(_NUMERALS, b"0123456789ab", strict=True)).get(byte, 32) for byte in range(256)
)
_ONLY_WORDS = bytes.maketrans(_NUMERALS + _BLANKS, b" " * len(_NUMERALS) + _HIDDEN_BLANKS)
_SHOW_BLANKS = bytes.maketrans(_HIDDEN_BLANKS, _BLANKS)
_OWN_ID = "\1"  # stands for an answer's id, whose letters would give each a shape of its own
_CONTROLS = bytes(set(range(32)) - set(_BLANKS))
_LONGEST_TEXT, _CACHE_BYTES, _ENTRY_BYTES = 20_000, 16_000_000, 200
_CACHE_S = DAY_S / 4  # less than the day for which `sweep` spares a shape, for other boxes' sake
_SWEPT_AT_A_TIME = 200

Values = dict[str, Any]


class Packer:
    """Remembers which shapes are stored. Call `forget` if its rows were not committed."""

    def __init__(self) -> None:
        self._swept_to = 0
        self.forget()

    def forget(self) -> None:
        self._ids: dict[bytes, dict[tuple[str, str, str], int]] = {}
        self._cached_bytes, self._expires_s = 0, time.monotonic() + _CACHE_S

    def pack(
        self, view: Table, rows: list[Values], dialect: str
    ) -> tuple[list[Values], list[Values]]:
        """The rows for the table behind `view`, and the new ones for `shapes`."""
        if self._cached_bytes > _CACHE_BYTES or time.monotonic() > self._expires_s:
            self.forget()
        packed, shapes = [row.copy() for row in rows], list[Values]()
        is_answer, is_dated = view is tables.recommendations, view in _SWEPT
        for name in tables.PACKED[view].texts:
            shape_key, numbers_key = f"{name}_shape", f"{name}_numbers"
            for row in packed:
                row[shape_key] = row[numbers_key] = None
                if not (raw := _packable(row.get(name), row["id"] if is_answer else None)):
                    continue
                shape = b" ".join(raw.translate(_ONLY_WORDS).split())
                if (ids := self._ids.get(shape)) is None:  # it may never come again
                    self._ids[shape] = {}
                    self._cached_bytes += len(shape) + _ENTRY_BYTES
                    continue
                scope = view.name, row["machine"], row["ts"][:10] if is_dated else ""
                if (id_ := ids.get(scope)) is None:
                    shapes.append(_shape_row(scope, shape, dialect))
                    ids[scope] = id_ = shapes[-1]["id"]
                    self._cached_bytes += _ENTRY_BYTES
                digits = b"c".join(raw.translate(_ONLY_NUMBERS).split())
                numbers = unhexlify(digits + (b"c" if len(digits) % 2 else b"cc"))
                row[name], row[shape_key], row[numbers_key] = "", id_, numbers
        return packed, shapes

    def sweep(self, connection: Connection) -> None:
        """Looks at the next few shapes, and deletes those whose machine and day have no rows."""
        shapes = tables.shapes.c
        following = select(shapes.id).where(shapes.id > self._swept_to).order_by(shapes.id)
        ids = connection.scalars(following.limit(_SWEPT_AT_A_TIME)).all()
        self._swept_to = ids[-1] if len(ids) == _SWEPT_AT_A_TIME else 0
        is_old = shapes.ts < timestamp(max(0, time.time() - DAY_S))
        for view in _SWEPT if ids else ():
            rows = tables.PACKED[view].table.c
            is_used = exists().where(
                rows.machine == shapes.machine, rows.ts.between(shapes.day, shapes.day + "U")
            )  # a stamp goes on with "T"
            chosen = shapes.id.between(ids[0], ids[-1]), shapes.kind == view.name
            if connection.execute(delete(tables.shapes).where(*chosen, is_old, ~is_used)).rowcount:
                self.forget()


_SWEPT = tables.telemetry, tables.recommendations  # observations have a few shapes for good


def _packable(text: str | None, own_id: str | None) -> bytes | None:
    """Any JSON object is, unless it is huge."""
    if not text or text[0] != "{" or text[-1] in "0123456789.-" or len(text) > _LONGEST_TEXT:
        return None
    raw = text.encode()
    if len(raw.translate(None, _CONTROLS)) != len(raw):
        return None
    return raw.replace(f'"{own_id}"'.encode(), f'"{_OWN_ID}"'.encode()) if own_id else raw


def _shape_row(scope: tuple[str, str, str], shape: bytes, dialect: str) -> Values:
    parts = [part.translate(_SHOW_BLANKS).decode() for part in shape.split()]
    digest = hashlib.blake2b(repr((scope, shape)).encode(), digest_size=8).digest()
    return dict(zip(("kind", "machine", "day"), scope, strict=True)) | {
        "id": int.from_bytes(digest) >> 1,
        "ts": timestamp(time.time()),
        "parts": json.dumps(parts, ensure_ascii=False, separators=(",", ":"))
        if dialect == "sqlite"
        else "%s".join(part.replace("%", "%%") for part in parts),
    }
