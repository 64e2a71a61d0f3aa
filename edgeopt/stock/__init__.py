"""The stock, and what each move of a program meets in it."""

from edgeopt.stock.device import StockDevice
from edgeopt.stock.engagement import ENGAGEMENT, Engagement, Segments
from edgeopt.stock.shapes import HeightMap, Profile, Stock, bar, box, on_lathe, proposed
from edgeopt.stock.simulation import in_cells, simulate, simulate_together
from edgeopt.stock.stl import from_stl, save_stl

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
    "simulate_together",
]
