"""Reads a stock from an STL file, and writes the one that an operation leaves."""

import re
from pathlib import Path

import numpy as np

from edgeopt.errors import InputError
from edgeopt.files import write_whole
from edgeopt.importers.text import byte_for_byte, unmarked
from edgeopt.stock.columns import as_solid
from edgeopt.stock.engagement import Floats
from edgeopt.stock.shapes import HeightMap, Profile, Solid, checked_bounds
from edgeopt.stock.spinning import revolved

LARGEST_FILE_MB = 128
_HEADER_BYTES = 84
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])
_TITLE = "edgeopt stock, walls within {:.3f} mm"
_SLACK = re.compile(rb"edgeopt stock, walls within (\d{1,3}\.\d{3}) mm")
_VERTEX = re.compile(r"(?i)(?<=[\r\n])[ \t]*vertex\s+(\S+\s+\S+\s+\S+)")


def from_stl(path: Path, scale: float = 1.0) -> Solid:
    """`scale` is the millimetres in one of the file's units."""
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE_MB * 2**20 + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if len(content) > LARGEST_FILE_MB * 2**20:
        raise InputError(
            f"{path} is larger than {LARGEST_FILE_MB} MB. Export it as a binary STL file, "
            "with a coarser tolerance."
        )
    with np.errstate(all="ignore"):  # what is not a number is refused below
        triangles = _triangles(content, path).astype(float) * scale
    if not len(triangles):
        raise InputError(f"{path} holds no triangles.")
    corners = [*triangles.min(axis=(0, 1)), *triangles.max(axis=(0, 1))]
    slack = _SLACK.match(content)
    bounds = checked_bounds(corners, f"The stock in {path}")
    return Solid(bounds, triangles, slack_mm=float(slack[1]) if slack else 0.0)


def _triangles(content: bytes, path: Path) -> Floats:
    """Many binary files begin with "solid" too, so their length decides."""
    count = int.from_bytes(content[80:_HEADER_BYTES], "little")
    spare = len(content) - _HEADER_BYTES - count * _TRIANGLE.itemsize
    if 0 <= spare < _TRIANGLE.itemsize:
        return np.frombuffer(content, _TRIANGLE, count, _HEADER_BYTES)["corners"]
    text = byte_for_byte(unmarked(content))
    if "\0" in text or not re.match(r"(?i)\s*solid", text):
        raise InputError(
            f"{path} is not an STL file, or it is cut short. It is not plain text that begins "
            'with "solid", and its length does not fit the triangles that a binary file would hold.'
        )
    return _from_text(text, path)


def _from_text(text: str, path: Path) -> Floats:
    def fault(at: int, what: str) -> InputError:
        line = text.count("\n", 0, at) + 1
        return InputError(f"{path}, line {line}: {what}")

    def vertex(match: re.Match[str]) -> list[float]:
        try:
            return [float(word) for word in match[1].split()]
        except ValueError:
            words = " ".join(match[1].split())[:60]
            raise fault(match.start(), f'"{words}" is not three numbers with points.') from None

    points = np.fromiter(map(vertex, _VERTEX.finditer(text)), np.dtype((float, 3)))
    lower = text.lower()
    if lower.rfind("endsolid") < lower.rfind("endfacet") or "endsolid" not in lower:
        raise fault(len(text), 'the file ends with no "endsolid", so it is cut short.')
    if len(points) != 3 * lower.count("endfacet"):
        raise InputError(f"{path} has a facet that does not have three vertices.")
    return np.asarray(points, float).reshape(-1, 3, 3)


def save_stl(stock: HeightMap | Profile, path: Path, scale: float = 1.0) -> None:
    """As a binary file that encloses all the material, in units of `scale` millimetres."""
    if isinstance(stock, Profile):
        triangles = revolved(stock.inner_mm, stock.outer_mm, stock.bounds.z0, stock.bounds.z1)
        slack_mm = stock.slack_mm + 0.1  # for its steps
    else:
        solid = as_solid(stock)
        triangles, slack_mm = solid.triangles, solid.slack_mm
    if not len(triangles):
        raise InputError(f"No stock is left to save in {path}.")
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    areas = np.linalg.norm(normals, axis=1)
    records = np.zeros(np.count_nonzero(areas), _TRIANGLE)
    records["normal"] = normals[areas > 0] / areas[areas > 0, None]
    records["corners"] = triangles[areas > 0] / scale
    header = _TITLE.format(slack_mm).encode().ljust(80) + len(records).to_bytes(4, "little")
    try:
        write_whole(path, header + records.tobytes())
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
