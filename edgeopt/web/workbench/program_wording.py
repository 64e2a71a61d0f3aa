"""What the command says of a program, with the form's fields and the trade's words for its keys."""

import re

from edgeopt.web.views.labels import in_words
from edgeopt.web.views.units import Units
from edgeopt.web.views.wording import word_for

_FIELDS = {
    "--spindle-rpm": "If it is set by hand",
    "--spindle": "Spindle",
    "--tool N=carbide": "Made of",
    "--tool": "Tools",
    "--material": "Material",
    "--stock-alone": "No clamp or other part",
    "--stock": "Stock",
    "--allow-more-force": "Allow more than the original's peak force",
}
_FOR_OPTIONS = {
    **{rf"(?<=; see ){option}": f"“{label}”" for option, label in _FIELDS.items()},
    r"Give --tool .+=TOOL": "Pick a tool for it, or describe it",
    r"Settle it with --tool .+=TOOL": "Pick its tool to settle it",
    r"Give --(stock|bar)": "Enter the true stock",
    r"Give same_part or set_ups": "Name it under “Stock”, or state its stock in a job file",
    r"Give --material, or set material in the job file or in": "Pick one, or set material in",
    r"Give --material to settle it": "Pick one to settle it",
    r"use --keep-to-handbook": "tick “Keep to the handbook”",
    r"Give --units mm or --units inch, or set units in the job file": "Pick the units",
    r"list it in harmless_codes": "enter it under “What may change”",
    r"give --machine-rate-per-h and --edge-price": "enter the rate and the price under “Costs”",
    r"Give --edge-price": "Enter their price under “Costs”",
    r"--tool-change-s states it": "you enter it under “Costs”",
    r"set spindle = .controlled. in \[machines\..*\]": "say so under “Spindle”",
    r"how many mm": "how much",
    r"has no acceleration_mm_s2": "states no acceleration",
    r"flute_length_mm of (.+ is(?: assumed to be)? [\d.]+)": r"the flute length of \1 mm",
    r"`binding` says what holds each block": "The tables at the end say what holds each feed",
}
_OF_A_MACHINE = {
    "n_rpm": "the range of speeds",
    "f_mm_min": "the range of feeds",
    "spindle_curve": "the spindle's power",
    "avoid_rpm": "the rule on speeds to avoid",
    "coverage": "the model's range",
}
_KEY = re.compile(
    r"(?:(limits|ranges)\.(\w+)(?:\.min|\.max)?|([a-z]+_\w+|coverage))"
    r"(?= of \[[^\]]*\](?! is -?\d)| allows)"
)
_PLACE = re.compile(r"(?<! in )\[(tool|machine|recipe)s\.([^\]]+)\]")


def about_a_program(text: str, units: Units) -> str:
    for option, words in _FOR_OPTIONS.items():
        text = re.sub(option, words, text)
    text = units.detail(_KEY.sub(_for_key, text))
    return in_words(_PLACE.sub(r"\1 \2", text), units)


def _for_key(found: re.Match[str]) -> str:
    group, limited, key = found.groups()
    if group:
        return f"the {'limit on' if group == 'limits' else 'modelled range of'} {word_for(limited)}"
    return _OF_A_MACHINE.get(key) or f"the {word_for(key)}"
