"""Options and output that the commands share."""

import gc
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from edgeopt.errors import InputError, suggest

if TYPE_CHECKING:
    from edgeopt.history.shop_time import ShopTime
    from edgeopt.web.views.units import Units

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _KEPT_BYTES = -1, -3, 2**25

ConfigOption = Annotated[
    Path, typer.Option("--config", "-c", metavar="FILE", help="The TOML configuration.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A value.")
]
DecimalOption = Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark.")]
EncodingOption = Annotated[
    str | None, typer.Option(help="Of a CSV file that is not UTF-8 or Windows-1252, such as gbk.")
]


def store_in(config: Path) -> Path | str:
    """For commands that need the history, and no model."""
    from edgeopt.service.config.loader import store_of
    from edgeopt.service.config.reading import read_config_file

    return store_of(config, read_config_file(config))


def units_in(config: Path) -> "Units":
    from edgeopt.service.config.reading import read_config_file
    from edgeopt.web.views.units import units_named

    return units_named(read_config_file(config).units)


def shop_time_in(config: Path) -> "ShopTime":
    from edgeopt.history.shop_time import ShopTime
    from edgeopt.service.config.reading import read_config_file

    file = read_config_file(config)
    return ShopTime.of(file.time_zone, file.shifts)


def require_machine(config: Path, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f'{config} has no machine "{name}". {suggest(name, known)}')


def start_device_early(context: typer.Context) -> None:
    """Call it before any slow import."""
    from edgeopt.search.head_start import head_start

    context.with_resource(head_start())


@contextmanager
def as_one_short_job() -> Iterator[None]:
    """Freed memory stays with us, as fresh pages cost more than most sums on them. Next to no
    garbage is made, so none is looked for, not even at the exit."""
    import ctypes

    with suppress(AttributeError):  # a C library that is not GNU's
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, _KEPT_BYTES)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def say(text: str) -> None:
    """Progress and warnings go to standard error. A file's own text must not drive the terminal."""
    text = re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", lambda code: repr(code[0])[1:-1], text)
    print(text, file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    from pydantic_core import to_json

    print(to_json(document, indent=2, inf_nan_mode="null").decode())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def parse_pairs(pairs: Sequence[str] | None, option: str = "--set") -> dict[str, str]:
    values = {}
    for pair in pairs or ():
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not (name and equals and value):
            raise InputError(f'{option} "{pair}" should be NAME=VALUE.')
        values[name] = value
    return values


def parse_values(pairs: Sequence[str] | None, known: Iterable[str] = ()) -> dict[str, str]:
    """--set, in metric. Takes inch forms of the cut's quantities and of `known`, and units."""
    from edgeopt.cutting.quantities import CUT_VALUES, DERIVED
    from edgeopt.inches import InchForm, in_metric
    from edgeopt.units import amount_of, units_of

    def from_inches(form: InchForm, text: str) -> str:
        if (amount := amount_of(text)) is None:
            raise ValueError(f'{form.names[0]} is "{text:.40}", which is not a number')
        if not amount.unit:
            return f"{form.to_metric(amount.number):.12g}"
        with suppress(InputError):
            return f"{amount.in_unit_of(form.metric):.12g}"
        raise ValueError(
            f'{form.names[0]} is in {form.unit}, and "{amount.unit:.40}" is no such unit'
        )

    try:
        values = in_metric(parse_pairs(pairs), [*known, *CUT_VALUES, *DERIVED], from_inches)
        for name, text in values.items():
            amount = amount_of(text) if units_of(name) else None
            if amount and not amount.unit and "/" in text:
                raise ValueError(f"{name}={text} needs its unit, as in {text}in")
            if amount and amount.unit:
                values[name] = f"{amount.in_unit_of(name):.12g}"
    except ValueError as error:
        raise InputError(f"--set {error}.") from error
    return values


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    return "" if value is None else str(value)
