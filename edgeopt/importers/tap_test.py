"""A tool's modes, from the frequency response that a tap test measured at its tip."""

import csv
from pathlib import Path
from typing import Literal

from edgeopt.cutting.tools import Mode
from edgeopt.errors import about
from edgeopt.files import read_at_most
from edgeopt.importers.modal_fit import fit_modes
from edgeopt.importers.responses import table_response
from edgeopt.importers.uff import is_uff, uff_response

MAX_TAP_TEST_BYTES = 16 * 2**20


def read_modes(path: Path, axis: Literal["x", "y"]) -> tuple[Mode, ...]:
    """In ascending order of frequency. The file is a table, or UFF with a dataset 58."""
    with about(path, OSError, csv.Error):
        content = read_at_most(path, MAX_TAP_TEST_BYTES)
        response = uff_response(content, axis) if is_uff(content) else table_response(content)
        return tuple(Mode(axis, *each) for each in fit_modes(*response))
