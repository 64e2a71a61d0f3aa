"""Tells a library's format from its contents, and hands it to that format's reader."""

import io
import zipfile
import zlib
from pathlib import Path

from edgeopt.errors import InputError
from edgeopt.importers.libraries import freecad, fusion, fusion_csv, linuxcnc, spreadsheet
from edgeopt.importers.libraries.entries import (
    MAX_LIBRARY_BYTES,
    Library,
    Options,
    json_in,
    read_bytes,
)
from edgeopt.importers.tables.workbooks import is_workbook

_MAX_LIST_BYTES, _MAX_LIST_LINES = 4 * 2**20, 20_000
_TOO_LONG = "is too long for a list of tools. Save those that you use in a file of their own."


def read_library(path: Path, options: Options) -> Library:
    content, suffix = read_bytes(path), path.suffix.lower()
    if content.startswith(b"PK\x03\x04"):
        inner = _fusion_json_in(content, path)
        return _from_table(path, options) if inner is None else _from_json(inner, path)
    if suffix in (".json", ".tools", ".fctl", ".fctb") or content.lstrip().startswith(b"{"):
        return _from_json(content, path)
    lines = 0 if is_workbook(content) else max(map(content.count, b"\r\n"))
    if len(content) > _MAX_LIST_BYTES or lines > _MAX_LIST_LINES:
        raise InputError(f"{path} {_TOO_LONG}")
    if suffix == ".tbl" or linuxcnc.is_tool_table(content):
        return linuxcnc.read_tool_table(content, path, options)
    return _from_table(path, options)


def _from_table(path: Path, options: Options) -> Library:
    return fusion_csv.read_export(path, options) or spreadsheet.read_list(path, options)


def _fusion_json_in(content: bytes, path: Path) -> bytes | None:
    """None for an archive that may be a workbook."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            parts = archive.infolist()
            found = next((part for part in parts if Path(part.filename).name == "tools.json"), None)
            if found is None:
                if sum(p.file_size for p in parts if "/media/" not in p.filename) > _MAX_LIST_BYTES:
                    raise InputError(f"{path} {_TOO_LONG}")
                return None
            if found.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{path} is packed in a way that Fusion does not use.")
            with archive.open(found) as file:
                inner = file.read(MAX_LIBRARY_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is not a readable zip archive: {error}.") from error
    if len(inner) > MAX_LIBRARY_BYTES:
        raise InputError(f"{path} unpacks to more than {MAX_LIBRARY_BYTES >> 20} MiB.")
    return inner


def _from_json(content: bytes, path: Path) -> Library:
    document = json_in(content, path)
    if isinstance(document.get("data"), list):
        return fusion.read_fusion(document["data"], path)
    if isinstance(document.get("tools"), list):
        return freecad.read_library(document["tools"], path)
    if "parameter" in document:
        return freecad.read_bit(document, path)
    raise InputError(f"{path} is JSON, but no tool library of Fusion 360 or FreeCAD.")
