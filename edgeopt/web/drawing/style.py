"""The look that all pictures share. Colours stay apart for colour-blind eyes."""

from typing import Any

INK, MUTED, RULE = "#1c2530", "#667380", "#dde2e7"
GREEN, PALE_GREEN, BLUE, RED = "#12805c", "#d3efdf", "#1f66c1", "#c23b22"
PALE_RED, LIGHT_RED = "#fbe6e1", "#f2bcb0"
LIMIT_COLOURS = ("#d55e00", "#0072b2", "#b0509a", "#a88400", "#5b4bc4", "#00868b")

SETTINGS: Any = {
    "text.parse_math": False,  # a tool may be called $1$
    "font.size": 10,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "svg.fonttype": "none",
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "grid.color": RULE,
    "legend.frameon": False,
    "legend.fontsize": 9.5,
    "contour.negative_linestyle": "solid",
    "timezone": "UTC",
}


def legible(text: str, most: int = 40) -> str:
    """A name from a message may be long, or hold codes that SVG cannot."""
    text = "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"
