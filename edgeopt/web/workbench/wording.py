"""Messages that were written for the command line, in the words of these pages."""

import re
from collections.abc import Mapping
from pathlib import Path

_FOR_OPTIONS = {
    r"Say which with --units mm or --units inch": "Pick the units",
    r"give --units": "pick the units",
    r"Give --work-diameter": "Enter it",
    "Add --machine": "Pick a machine",
    r"name its --encoding": "enter its encoding",
    r"--encoding": "The encoding",
    r" ?Say which with --decimal \. or --decimal ,": "",
    r"is not in \.\./Bit, or beside the library": "was not among the chosen files",
}


def for_the_page(text: str, names: Mapping[Path, str] = {}) -> str:
    """`names` has what the user calls each of the files that we stored."""
    for option, words in _FOR_OPTIONS.items():
        text = re.sub(option, words, text)
    for path, name in names.items():
        text = text.replace(str(path), name)
    return text
