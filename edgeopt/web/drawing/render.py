"""From a picture to the bytes of an image file."""

import io
import warnings

import matplotlib

from edgeopt.web.drawing.days import draw_days
from edgeopt.web.drawing.lobes import draw_lobes
from edgeopt.web.drawing.pictures import LobeDiagram, Picture, Trends, Window
from edgeopt.web.drawing.style import SETTINGS
from edgeopt.web.drawing.trends import draw_trends
from edgeopt.web.drawing.window import draw_window


def render(picture: Picture, image_format: str) -> bytes:
    """`image_format` is png, svg or pdf. Not for two threads at once."""
    image = io.BytesIO()
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if isinstance(picture, Window):
            figure = draw_window(picture)
        elif isinstance(picture, LobeDiagram):
            figure = draw_lobes(picture)
        elif isinstance(picture, Trends):
            figure = draw_trends(picture)
        else:
            figure = draw_days(picture)
        figure.savefig(image, format=image_format, dpi=140)
    return image.getvalue()
