"""Which of a graph's inputs and outputs carry which of a recipe's columns."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edgeopt.errors import InputError

MAX_FIXED_BATCH = 65536
_INPUT_TYPES: dict[str, type[np.number[Any]]] = {
    "tensor(float16)": np.float16,
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
}


class Feed(NamedTuple):
    """One input of the graph. In `shape`, -1 stands for the rows of a batch."""

    name: str
    dtype: type[np.number[Any]]
    shape: tuple[int, ...]
    columns: list[int]
    batch_rows: int | None  # where the exporter has fixed it

    @property
    def is_whole(self) -> bool:
        return issubclass(self.dtype, np.integer)

    def tensor(self, rows: Any) -> Any:
        values = rows[:, self.columns]
        values = np.rint(values) if self.is_whole else values
        return values.astype(self.dtype, order="C").reshape(self.shape)


def feeds_of(declared: Sequence[Any], names: Sequence[str]) -> list[Feed]:
    """`declared` are onnxruntime's inputs. They are matched by name if all are, else in order."""
    feeds, first = [], 0
    for entry in declared:
        if entry.type not in _INPUT_TYPES:
            raise InputError(
                f'its input "{entry.name}" is a {entry.type}, and edgeopt feeds only numbers. '
                "Export it with each label as a number"
            )
        shape, batch_rows = _layout(entry.shape, len(names) if len(declared) == 1 else 1)
        width = abs(math.prod(shape))
        if width > len(names):
            raise _miscount(declared, names)
        columns = list(range(first, first + width))
        feeds.append(Feed(entry.name, _INPUT_TYPES[entry.type], shape, columns, batch_rows))
        first += width
    if first != len(names):
        raise _miscount(declared, names)
    if len(fixed := {feed.batch_rows for feed in feeds} - {None}) > 1:
        raise InputError(f"its inputs are fixed at different batch sizes: {_listed(declared)}")
    if not all(size and size <= MAX_FIXED_BATCH for size in fixed):
        raise InputError(f"its batch is fixed at {fixed.pop()}, outside 1 to {MAX_FIXED_BATCH}")
    places = {name.casefold(): place for place, name in enumerate(names)}
    if len(feeds) == len(names) and {feed.name.casefold() for feed in feeds} == places.keys():
        return [feed._replace(columns=[places[feed.name.casefold()]]) for feed in feeds]
    require_order("input", {feed.name: len(feed.columns) for feed in feeds}, names)
    return feeds


def heads_named(declared: Sequence[str], names: Sequence[str]) -> list[str] | None:
    """The graph's outputs in the recipe's order, if each of the recipe's names is one of them."""
    known = {head.casefold(): head for head in declared}
    heads = [known[name.casefold()] for name in names if name.casefold() in known]
    return heads if len(heads) == len(names) else None


def require_order(kind: str, widths: dict[str, int], names: Sequence[str]) -> None:
    """Refuses to match in order where a tensor's own name says that this would be wrong."""
    folded, place = [name.casefold() for name in names], 0
    for tensor, width in widths.items():
        if width == 1 and tensor.casefold() in folded and folded[place] != tensor.casefold():
            raise InputError(
                f'its {kind} "{tensor}" would be taken as {names[place]}. '
                f"List {kind}s in the model's own order: {', '.join(widths)}"
            )
        place += width


def _layout(declared: Sequence[Any], usual_width: int) -> tuple[tuple[int, ...], int | None]:
    """The shape to feed, and the rows that it must hold. `usual_width` fills in for an open one."""
    if not declared:  # a single number, or nothing is declared
        return ((-1, usual_width), None) if usual_width > 1 else ((1, 1), 1)
    batch, *row = (size if isinstance(size, int) else None for size in declared)
    if not row and usual_width > 1 and batch in (None, usual_width):
        return (usual_width,), 1  # one row, with no batch around it
    if row and row[-1] is None:
        row[-1] = usual_width
    return (-1, *(1 if size is None else size for size in row)), batch


def _miscount(declared: Sequence[Any], names: Sequence[str]) -> InputError:
    return InputError(f"it takes {_listed(declared)}, but inputs lists {len(names)} names")


def _listed(declared: Sequence[Any]) -> str:
    shapes = ([size if isinstance(size, int) else "N" for size in e.shape] for e in declared)
    listed = (
        f'"{entry.name}" of shape [{", ".join(map(str, shape))}]'
        for entry, shape in zip(declared, shapes, strict=True)
    )
    return ", ".join(listed) or "no input"
