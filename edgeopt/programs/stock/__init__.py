"""The stock, and what each move of a program meets in it."""

from edgeopt.programs.stock.device import StockDevice
from edgeopt.programs.stock.engagement import ENGAGEMENT, Engagement, Segments
from edgeopt.programs.stock.shapes import HeightMap, Profile, Stock, bar, box, on_lathe, proposed
from edgeopt.programs.stock.simulation import in_cells, simulate
from edgeopt.programs.stock.stl import from_stl, save_stl

__all__ = [
    "ENGAGEMENT",
    "Engagement",
    "HeightMap",
    "Profile",
    "Segments",
    "Stock",
    "StockDevice",
    "bar",
    "box",
    "from_stl",
    "in_cells",
    "on_lathe",
    "proposed",
    "save_stl",
    "simulate",
]
