"""Finds values in the JSON of Telegraf, OPC UA PubSub and anything else."""

import re
from collections.abc import Iterable
from typing import Any

from edgeopt.sources.fields import Unknown

ABSENT = object()
_ENVELOPES = ("metrics", "Messages")  # Telegraf's batch, and OPC UA's network message
_NOT_GOOD = 0xC0000000  # the severity bits of an OPC UA status


def dotted(path: str) -> str:
    """`$.a[0].b` and `a.0.b` are one path."""
    return re.sub(r"\[(\d+)\]", r".\1", path).removeprefix("$").lstrip(".")


def records(document: Any, paths: Iterable[str]) -> list[Any]:
    """The messages in a batch. A path that starts at the batch itself keeps it whole."""
    starts = {path.partition(".")[0] for path in paths}
    is_indexed = isinstance(document, list) and any(map(str.isdigit, starts))
    found = []
    for item in document if isinstance(document, list) and not is_indexed else [document]:
        if not isinstance(item, dict):
            found.append(item)
        elif is_data(item):
            lists = (item.get(key) for key in _ENVELOPES if key not in starts)
            found += next((each for each in lists if isinstance(each, list)), [item])
    return found


def is_data(message: dict[str, Any]) -> bool:
    kind = str(message.get("MessageType"))
    return not kind.startswith("ua-") or kind[3:] in ("data", "keyframe", "deltaframe", "keepalive")


def look_up(record: Any, path: str) -> Any:
    """ABSENT if it is not there. The empty path is the record itself."""
    value = _walk(record, path) if path else record
    if value is ABSENT and isinstance(record, dict) and "Payload" in record:
        value = _walk(record["Payload"], path)
    for _ in range(2):  # an OPC UA data value, around a variant
        if isinstance(value, dict):
            value = _unwrapped(value)
    return value


def _walk(node: Any, path: str) -> Any:
    """Keys may hold dots, so each way to split the path is tried, the longest key first."""
    if isinstance(node, dict):
        if _is_bad(node) and path.partition(".")[0] in ("Value", "Body"):
            return Unknown("has a bad status")
        if path in node:
            return node[path]
        head = path
        while head := head.rpartition(".")[0]:
            if head in node and (value := _walk(node[head], path[len(head) + 1 :])) is not ABSENT:
                return value
    elif isinstance(node, list):
        index, _, rest = path.partition(".")
        if index.isdecimal() and int(index) < len(node):
            return _walk(node[int(index)], rest) if rest else node[int(index)]
    return ABSENT


def _unwrapped(value: dict[str, Any]) -> Any:
    if _is_bad(value):
        return Unknown("has a bad status")
    return value.get("Value", value.get("Body", value))


def _is_bad(value: dict[str, Any]) -> bool:
    status = value.get("Status", value.get("StatusCode"))
    code = status.get("Code") if isinstance(status, dict) else status
    return isinstance(code, int) and bool(code & _NOT_GOOD)
