"""Starts the threads and the device, runs the decision loop, and stops them in order."""

import hashlib
import logging
import socket
import time

from edgeopt.config.loader import Config
from edgeopt.decision.planner import Planner
from edgeopt.errors import DeviceError
from edgeopt.mqtt.link import Delivery, Link
from edgeopt.mqtt.topics import Topics
from edgeopt.service.cycle import Cycle, Outcome
from edgeopt.service.fleet import Fleet
from edgeopt.service.intake import Intake
from edgeopt.service.reloader import Reloader
from edgeopt.store.database import open_database
from edgeopt.store.writer import Writer

log = logging.getLogger(__name__)

_MIN_CYCLE_GAP_S = 0.005  # lets a burst of changed cuts share one launch
_FIRST_RETRY_S, _LAST_RETRY_S = 0.5, 30.0


class Service:
    def __init__(self, config: Config) -> None:
        mqtt, optimizer = config.file.mqtt, config.file.optimizer
        path = config.resolve(config.file.store.path)
        database, topics = open_database(path), Topics(mqtt.prefix)
        self._fleet = Fleet(config.machines.values(), config.models)
        self._fleet.restore(database)
        self._intake = Intake(self._fleet, topics)
        self._writer = Writer(database)
        self.planner = Planner(config.machines.values(), config.models, config.device_choice)
        self._interval_s = optimizer.interval_s
        self._cycle = Cycle(self._fleet, optimizer.interval_s, optimizer.warm_start)
        self._reloader = Reloader(config)
        # The same at each start, so that the broker finds our session again.
        identity = f"{socket.gethostname()} {path.resolve()} {mqtt.prefix}".encode()
        client_id = mqtt.client_id or f"edgeopt-{hashlib.sha256(identity).hexdigest()[:12]}"
        self._link = Link(mqtt.host, mqtt.port, client_id, topics, self._on_delivery)
        self._stopping = self._storing = False
        self._retry_at, self._retry_s = 0.0, _FIRST_RETRY_S

    def stop(self) -> None:
        """Safe from any thread, and from a signal handler."""
        self._stopping = True
        self._fleet.wake()

    def run(self) -> None:
        self._link.open()
        try:
            self._revive_device()
            self._link.set_ready()
            self._loop()
        finally:
            self._link.stop_taking()
            self._writer.stop_retrying()
            self._writer.flush(5)
            self._link.close()
            self._writer.close()
            self.planner.pool.close()
            log.info("Stopped")

    def _loop(self) -> None:
        due_at = time.monotonic()
        while not self._stopping:
            if not self._writer.is_alive:
                raise RuntimeError("the thread that writes the database has died")
            if self._storing:  # advice is stored before it is sent, so it must not pile up
                self._fleet.sleep(0.5)
                continue
            everyone = time.monotonic() >= due_at
            if everyone:
                due_at = max(due_at + self._interval_s, time.monotonic())
                self._link.keep_up()
                self._take_new_models()
            if any(outcome := self._cycle.run(self.planner, everyone=everyone)):
                self._send(outcome)
            self._revive_device()
            time.sleep(_MIN_CYCLE_GAP_S)
            self._fleet.sleep(min(due_at - time.monotonic(), 1.0))

    def _on_delivery(self, delivery: Delivery) -> None:
        self._writer.write(self._intake.take(delivery), delivery.acknowledge)

    def _send(self, outcome: Outcome) -> None:
        def publish() -> None:
            for machine, row, state, expires_at in outcome.outgoing:
                if row.values["status"] == "hold" or time.monotonic() < expires_at:
                    self._link.publish_recommendation(machine, row.values["payload"])
                if state:
                    self._link.publish_state(machine, state)
            self._storing = False
            self._fleet.wake()

        self._storing = True
        self._writer.write(
            [*outcome.learnt, *(message.row for message in outcome.outgoing)], publish
        )

    def _take_new_models(self) -> None:
        if ready := self._reloader.poll():
            self.planner.pool.close()
            config, self.planner = ready
            self._fleet.adopt(config.machines, config.models)
            log.info("Now using %s", ", ".join(facts.digest for facts in config.models))

    def _revive_device(self) -> None:
        if self.planner.pool.members or time.monotonic() < self._retry_at:
            return
        try:
            self.planner.open()
            self._retry_s = _FIRST_RETRY_S
        except DeviceError as error:
            log.error("No working device, so machines are on hold: %s", error)
            self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)
        self._retry_at = time.monotonic() + self._retry_s
