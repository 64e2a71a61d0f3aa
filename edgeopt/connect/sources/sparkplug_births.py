"""The metrics that Sparkplug births declared. A Template's member is `INSTANCE/MEMBER`."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from edgeopt.connect.sources.sparkplug_payload import (
    Datatype,
    Instance,
    Metric,
    field_of,
    flaw_of,
    name_of,
    value_of,
)

_LONGEST_PATH = 1000  # no longer one can be mapped, and each member would repeat it


@dataclass(eq=False, slots=True)
class Born:
    """`device` is None for the node's own metric. `parent` is the instance that it belongs to.

    `field` is the one that its first number came in.
    """

    device: str | None
    parent: "Born | None"
    name: str
    path: str
    alias: int | None
    datatype: int
    definition: tuple[bytes, bytes]
    has_members: bool = False
    field: str | None = None


class MetricValue(NamedTuple):
    """`past_ms` is the time of a historical value."""

    path: str
    value: Any
    past_ms: int | None


class Births:
    def __init__(self, wanted: Collection[str]) -> None:
        """`wanted` has the paths that are read."""
        self._wanted = wanted
        self._by_path: dict[str, Born] = {}
        # Instances of one Template may repeat their members' aliases.
        self._by_alias: dict[tuple[Born | None, int], Born] = {}
        self._usual_fields: dict[int, str] = {}  # by datatype, for a metric that was always null

    def get(self, path: str) -> Born | None:
        return self._by_path.get(path)

    def register(self, device: str | None, metrics: Any, parent: Born | None = None) -> None:
        for metric in metrics:
            alias = metric.alias if metric.HasField("alias") else None
            name, path, template = name_of(metric), _path(parent, metric), metric.template
            definition = template.reference, template.version
            born = Born(device, parent, name, path, alias, metric.datatype, definition)
            self._by_path[path] = born
            self._note_field(born, metric)
            if alias is not None:
                self._by_alias[parent, alias] = born
            if parent:
                parent.has_members = True
            if not template.is_definition and len(path) < _LONGEST_PATH:
                self.register(device, template.metrics, born)

    def end(self, device: str | None) -> None:
        self._by_path = {key: born for key, born in self._by_path.items() if born.device != device}
        self._by_alias = {k: born for k, born in self._by_alias.items() if born.device != device}

    def read(
        self, metrics: Any, parent: Born | None = None, past_ms: int | None = None
    ) -> Iterator[MetricValue | None]:
        """None stands for a metric that no birth declared."""
        for metric in metrics:
            born = self._by_alias.get((parent, metric.alias)) if metric.HasField("alias") else None
            if not (born := born or self.get(_path(parent, metric))):
                yield None
                continue
            its_past_ms = past_ms
            if metric.is_historical or past_ms is not None:
                its_past_ms = metric.timestamp or past_ms or 0
            if not born.has_members:
                self._note_field(born, metric)
                yield MetricValue(born.path, value_of(metric, born.datatype), its_past_ms)
            elif not (flaw := flaw_of(metric)):
                yield from self.read(metric.template.metrics, born, its_past_ms)
            elif its_past_ms is None:
                members = (path for path in self._wanted if path.startswith(f"{born.path}/"))
                yield from (MetricValue(path, flaw, None) for path in members if self.get(path))

    def metrics_to_write(self, writes: Iterable[tuple[Born, float]]) -> list[Metric]:
        """A member goes by name inside its instance, which holds only what is written."""
        members_of: dict[Born | None, list[Metric]] = {None: []}

        def add(born: Born, datatype: int, value: Any) -> None:
            if born.parent and born.parent not in members_of:
                members = members_of[born.parent] = []
                add(born.parent, Datatype.TEMPLATE, Instance(*born.parent.definition, members))
            alias = None if born.parent else born.alias
            field = born.field or self._usual_fields.get(datatype)
            members_of[born.parent].append(Metric(born.name, datatype, value, alias, field))

        for born, value in writes:
            add(born, born.datatype, value)
        return members_of[None]

    def _note_field(self, born: Born, metric: Any) -> None:
        if not born.field and (field := field_of(metric, born.datatype)):
            born.field = self._usual_fields[born.datatype] = field


def _path(parent: Born | None, metric: Any) -> str:
    return f"{parent.path}/{name_of(metric)}" if parent else name_of(metric)
