"""Runs simulated controllers against a broker. MQTT is their only way to the service."""

import json
import logging
import queue
import time
from collections.abc import Generator, Mapping
from typing import Any

import paho.mqtt.client as paho

from edgeopt.errors import InputError
from edgeopt.sim.controller import Controller

log = logging.getLogger(__name__)

TICK_S = 0.1

Controllers = Mapping[str, Controller]


def simulate(
    controllers: Controllers,
    host: str,
    port: int,
    prefix: str,
    speed: float,
    client: paho.Client,
) -> Generator[float, None, None]:
    """Yields the seconds that have passed, after each tick. `speed` is machine time over ours."""
    names = {f"{prefix}/{name}/recommendation": name for name in controllers}
    inbox: queue.SimpleQueue[paho.MQTTMessage] = queue.SimpleQueue()
    client.on_connect = lambda *_: client.subscribe([(topic, 1) for topic in names])  # type: ignore[assignment]
    for topic in names:  # amqtt also sends retained topics that nobody here asked for
        client.message_callback_add(topic, lambda _, __, message: inbox.put(message))
    try:
        client.connect(host, port)
    except OSError as error:
        raise InputError(f"No MQTT broker answers at {host}:{port}: {error}.") from error
    client.loop_start()

    def publish(name: str, kind: str, fields: Mapping[str, Any]) -> paho.MQTTMessageInfo:
        return client.publish(f"{prefix}/{name}/{kind}", json.dumps(fields), qos=1)

    started = time.monotonic()
    try:
        while True:
            for name, controller in controllers.items():
                publish(name, "telemetry", controller.telemetry(time.time()))
            time.sleep(TICK_S)
            for controller in controllers.values():
                controller.catch_up(time.time())
            while not inbox.empty():
                message = inbox.get()
                name = names[message.topic]
                try:
                    advice = json.loads(message.payload)
                    if not message.retain and controllers[name].receive(advice):
                        publish(name, "ack", {"id": advice["id"], "applied": True})
                except (ValueError, KeyError, TypeError) as error:
                    log.warning("%s ignored a malformed recommendation: %r", name, error)
            for controller in controllers.values():
                controller.advance(TICK_S * speed / 60, time.time())
            yield time.monotonic() - started
    finally:
        client.disconnect()
        client.loop_stop()
