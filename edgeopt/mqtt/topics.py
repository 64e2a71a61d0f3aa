"""Topic names."""

from dataclasses import dataclass

INCOMING = ("telemetry", "context", "measurement", "ack")


@dataclass(frozen=True)
class Topics:
    prefix: str

    @property
    def status(self) -> str:
        return f"{self.prefix}/status"

    def of(self, machine: str, kind: str) -> str:
        return f"{self.prefix}/{machine}/{kind}"

    def sync(self, client_id: str) -> str:
        return f"{self.prefix}/status/sync-{client_id}"

    def split(self, topic: str) -> tuple[str, str]:
        """The machine and the kind of message."""
        machine, _, kind = topic.removeprefix(f"{self.prefix}/").partition("/")
        return machine, kind
