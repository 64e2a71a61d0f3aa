"""One set of device children for a rewrite, since each takes a third of a second to start."""

from edgeopt.search.tasks import Worker
from edgeopt.stock.worker import StockWorker


class StockAndSearch(StockWorker, Worker):
    """It cuts the stock, and then searches."""
