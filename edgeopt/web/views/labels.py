"""The label of each field that a person fills in, and messages that use them in place of keys."""

import re

from edgeopt.inches import amounts_in_inches, forms_of, shown_unit
from edgeopt.web.views.units import Units

# The keys of a tool that the page may set. None of them names a file.
OF_A_TOOL = {
    "type": "Type",
    "description": "Description",
    "diameter_mm": "Diameter",
    "teeth": "Teeth",
    "flute_length_mm": "Flute length",
    "stickout_mm": "Stickout",
    "substrate": "Substrate",
    "corner_radius_mm": "Corner radius",
    "helix_deg": "Helix",
    "point_angle_deg": "Point angle",
    "tip_diameter_mm": "Tip diameter",
    "entering_angle_deg": "Entering angle",
    "width_mm": "Blade width",
    "shank_mm": "Shank",
    "runout_mm": "Runout",
    "direction": "Direction",
    "ap_mm": "Usual depth of cut",
    "ae_mm": "Usual width of cut",
}
LABELS = OF_A_TOOL | {
    "ap_mm": "Depth of cut",
    "ae_mm": "Width of cut",
    "wear_mm": "Flank wear",
    "ra_um": "Roughness Ra",
    "rz_um": "Roughness Rz",
    "frequency_hz": "Chatter frequency",
    "stock_tolerance_mm": "Tolerance of the stock",
    "harmless_codes": "Codes that change nothing",
    "same_part": "Set-ups that begin with the same stock",
    "spindle_rpm": "Speed that is set by hand",
    "machine_rate_per_h": "Machine rate",
    "edge_price": "Price of a cutting edge",
    "tool_change_min": "Time to renew an edge",
    "tool_change_s": "Time for a tool change",
    "work_diameter": "Work diameter",
}
_FORMS = forms_of(LABELS)
_KEY = re.compile(
    rf'"[^"]*"|\[[a-z][^\]]*\]|(?<![\w./-])(?P<key>{"|".join([*LABELS, *_FORMS])})(?!\w|\.\w)'
    r"(?:(?P<link>(?: of [^,;:]{1,200}?)? is(?: assumed to be)?| =| of|,) "
    r"(?P<figure>-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)(?P<unit>°| [^\s,.;]+)?)?"
)


def in_words(text: str, units: Units) -> str:
    """Whole sentences about a form or a command, one to a line."""
    text = re.sub(r"(?m)^\[tools\.([^\]]+)\]:? ", r'Tool "\1": ', labelled(text, units))
    return re.sub(r"(?m)^[a-z](?=[a-z]*[ :])", lambda first: first[0].upper(), text)


def labelled(text: str, units: Units) -> str:
    """With labels for its keys, and its figures in the shop's units."""

    def label_of(found: re.Match[str]) -> str:
        if not (key := found["key"]) or "_" not in key:
            return found[0]
        form = _FORMS.get(key)
        label, unit = LABELS[form.metric if form else key], form.unit if form else shown_unit(key)
        label = label[0].lower() + label[1:]
        if not found["figure"]:
            return label
        after = found["unit"] or ""
        amount = f"{found['figure']} {unit}".strip().replace(" °", "°")
        link = " of" if found["link"] == " =" else found["link"]
        return f"{label}{link} {amount}{after * (after.strip() != unit)}"

    text = _KEY.sub(label_of, text)
    return amounts_in_inches(text) if units.is_inch else text
