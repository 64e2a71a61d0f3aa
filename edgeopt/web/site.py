"""What the routes can reach: the history, the running service, and what pages share."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Protocol

from sqlalchemy import Connection, Engine

from edgeopt.history.shop_time import ShopTime
from edgeopt.history.store.database import Store, read_only_engine
from edgeopt.service.config.loader import Config
from edgeopt.service.fleet import Fleet
from edgeopt.service.vitals import Vitals
from edgeopt.web.remote import Remote
from edgeopt.web.shared import Gauge, Shared, Thing
from edgeopt.web.views.setups import Setups
from edgeopt.web.views.units import Units, units_named

_DETAIL_S = 5


class Running(Protocol):
    """The service, as far as the page uses it."""

    config: Config

    @property
    def fleet(self) -> Fleet | None:
        """None from another process."""

    def tell(self, machine: str, body: Mapping[str, Any], who: str, via: str) -> dict[str, Any]: ...

    def reload(self) -> None: ...


def shop_units(service: Running) -> Units:
    return units_named(service.config.file.units)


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
        self.is_busy = Gauge(lambda: vitals().cycle_s).is_busy
        # A machine's state must not wait behind a chart.
        self.states, self.details, self.charts = Shared(), Shared(), Shared(self.is_busy)
        self.setups = Setups()
        self._held = ExitStack()

    @property
    def config(self) -> Config | None:
        return self.service.config if self.service else None

    @property
    def fleet(self) -> Fleet | None:
        """Use it through `live`, as only the service's own process has it."""
        return self.service.fleet if self.service else None

    @property
    def shop(self) -> ShopTime:
        file = self.config and self.config.file
        return ShopTime.of(file.time_zone, file.shifts) if file else ShopTime()

    def live(self, look: Callable[..., Thing], *arguments: object) -> Thing:
        """Runs `look(site, *arguments)` where the machines' states are."""
        if isinstance(self.service, Remote):
            return self.service.call(look, *arguments)
        return look(self, *arguments)

    def detail(self, key: Hashable, make: Callable[[], Thing]) -> Thing:
        """A part of a document that changes slowly. A busy box works it out less often."""
        return self.details.get(key, make, _DETAIL_S) if self.is_busy() else make()

    def forget(self, machine: str) -> None:
        """So that a command's effect shows at once."""
        self.states.forget((machine,))
        self.details.forget(machine)
        self.live(Site._forget_lives, machine)

    def _forget_lives(self, machine: str) -> None:
        self.details.forget((machine, "lives"))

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
