"""What the routes can reach: the history, the running service, and what pages share."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Protocol

from sqlalchemy import Connection, Engine

from edgeopt.history.shop_time import ShopTime
from edgeopt.history.store.database import Store, read_only_engine
from edgeopt.service.config.loader import Config
from edgeopt.service.fleet import Fleet
from edgeopt.service.vitals import Vitals
from edgeopt.web.shared import Shared
from edgeopt.web.views.setups import Setups
from edgeopt.web.views.units import Units


class Running(Protocol):
    """The service, as far as the page uses it."""

    config: Config

    @property
    def fleet(self) -> Fleet: ...

    def tell(self, machine: str, body: Mapping[str, Any], who: str, via: str) -> dict[str, Any]: ...

    def reload(self) -> None: ...


class Site:
    """With no `service`, it shows a history, and takes no write."""

    def __init__(
        self,
        store: Store,
        vitals: Callable[[], Vitals],
        units: Callable[[], Units],
        service: Running | None,
    ) -> None:
        self.store, self.vitals, self.units, self.service = store, vitals, units, service
        # A machine's state must not wait behind a chart.
        self.setups, self.states, self.charts = Setups(), Shared(), Shared()
        self._held = ExitStack()

    @property
    def config(self) -> Config | None:
        return self.service.config if self.service else None

    @property
    def shop(self) -> ShopTime:
        file = self.config and self.config.file
        return ShopTime.of(file.time_zone, file.shifts) if file else ShopTime()

    def clock(self, ts: str) -> str:
        return self.shop.text(ts)[:19]

    def connect(self) -> Connection:
        return self._engine.connect()

    def on_close(self, callback: Callable[[], object]) -> None:
        self._held.callback(callback)

    def close(self) -> None:
        self._held.close()

    @cached_property
    def _engine(self) -> Engine:
        engine = read_only_engine(self.store)
        self.on_close(engine.dispose)
        return engine
