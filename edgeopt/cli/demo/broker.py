"""An MQTT broker inside this process, on a free loopback port."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from amqtt.broker import Broker


class _Broker(Broker):  # type: ignore[misc]
    async def stream_connected(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, listener_name: str
    ) -> None:
        try:
            await super().stream_connected(reader, writer, listener_name)
        finally:
            writer.transport.abort()  # amqtt leaves the socket open when a session ends badly


@contextmanager
def embedded_broker() -> Iterator[int]:
    """Yields its port."""
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    listening, finished = threading.Event(), threading.Event()

    async def serve() -> None:
        broker = _Broker(config)
        await broker.start()
        listening.set()
        await asyncio.to_thread(finished.wait)
        await broker.shutdown()

    thread = threading.Thread(target=lambda: asyncio.run(serve()), name="broker", daemon=True)
    thread.start()
    try:
        if not listening.wait(30):
            raise RuntimeError("the demo's broker did not start")
        yield port
    finally:
        finished.set()
        thread.join(5)
