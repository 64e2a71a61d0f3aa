"""The process that owns a board's port, so that a job goes on when the service does not.

    sender ── pty or loopback port ── relay ── serial port or socket ── board
                                        │
                             link, watchdog and probe

Each message to or from a client is one JSON object, in a packet of its own.

    {"join": {"sender": NAME, "baud": BAUD}}   a client's first. A probe's is {"join": null}
    {"aim": [SPINDLE, FEED]}                   percents, or null for one that stays
    {"status": {...}, "at_s": ..., "delay_s": ...}   for each report
    {"trouble": SENTENCE}
"""

import hashlib
import json
import os
import select
import signal
import socket
import struct
import sys
import time
from contextlib import closing, suppress
from typing import Any

import serial

from edgeopt.connect.grbl.board import AT_REST
from edgeopt.connect.grbl.doors import Door, open_door
from edgeopt.connect.grbl.port import Port, open_port
from edgeopt.connect.grbl.telemetry import TOO_OLD
from edgeopt.connect.grbl.traffic import Traffic
from edgeopt.connect.links.driver import LinkError

MOST_PACKET_BYTES = 16384

_TICK_S, _STEPPING_TICK_S = 0.02, 0.005
# Longer than a link takes to try again, so that the port and the sender's name stay meanwhile.
_LINGER_S = 8.0
_LONGEST_HOMING_S = 10.0
_MOST_WAITING_BYTES, _MOST_STRANGERS = 4096, 8


def address_of(url: str) -> str:
    """An abstract one: only one relay can have it, and it goes when that does."""
    return f"\0edgeopt-grbl-{hashlib.sha256(os.fsencode(url)).hexdigest()[:32]}"


def user_of(connection: socket.socket) -> int:
    peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
    return int(struct.unpack("iII", peer)[1])


class Relay:
    def __init__(self, url: str, port: Port, server: socket.socket) -> None:
        self._url, self._port, self._server = url, port, server
        self._traffic = Traffic(time.monotonic())
        self._clients: list[socket.socket] = []
        self._joined: set[socket.socket] = set()
        self._door: Door | None = None
        self._door_name: str | None = None
        self._needed_at = time.monotonic()
        self._has_had_client = False

    def run(self) -> None:
        """A lost port ends it, as the sender must not stream on into a board that has reset."""
        try:
            while self._is_needed(time.monotonic()):
                self._turn()
        except OSError:
            self._tell(
                trouble=f"The connection to {self._url} was lost. Check the cable and the "
                "board's power, and then connect your sender again."
            )
        finally:
            if self._door:
                self._door.close()

    @property
    def _sender(self) -> int | None:
        return self._door.file if self._door else None

    def _is_needed(self, now_s: float) -> bool:
        board = self._traffic.board
        if self._door_name is None:  # only probes have come, and a sender may wait for the port
            return bool(self._joined) if self._has_had_client else now_s < self._needed_at + 2
        is_running = board.status and (
            board.status.file or not board.status.state.startswith(AT_REST)
        )
        is_live = now_s < board.reported_at + _LONGEST_HOMING_S
        if self._joined or self._sender is not None or (is_running and is_live):
            self._needed_at = now_s
        return now_s < self._needed_at + _LINGER_S

    def _turn(self) -> None:
        traffic, port, now_s = self._traffic, self._port.fileno(), time.monotonic()
        self._keep_door(now_s)
        _write(port, traffic.to_board)
        ask_at = traffic.tick(now_s)
        _write(port, traffic.to_board)
        readers: list[Any] = [port, self._server, *self._clients]
        writers = [port] if traffic.to_board else []
        if (sender := self._sender) is not None:
            with suppress(OSError):  # the read will say that it has left
                _write(sender, traffic.to_sender)
            readers += [sender] if len(traffic.to_board) < _MOST_WAITING_BYTES else []
            writers += [sender] if traffic.to_sender else []
        is_stepping = traffic.board.steppers and traffic.board.steppers.is_busy
        wait_s = min(_STEPPING_TICK_S if is_stepping else _TICK_S, max(ask_at - now_s, 0))
        for ready in select.select(readers, writers, [], wait_s)[0]:
            if ready == port:
                self._hear_board()
            elif ready == sender and self._door:
                traffic.from_sender(self._door.read(), time.monotonic())
                if self._sender is None:
                    traffic.detach()
            elif ready == self._server:
                self._accept()
            else:
                self._serve(ready)

    def _keep_door(self, now_s: float) -> None:
        """A new name waits until the sender has left the old one."""
        had_sender = self._sender is not None
        if self._door and self._door.name != self._door_name and not had_sender:
            self._door.close()
            self._door = None
        if not self._door and self._door_name and self._traffic.is_open(now_s):
            try:
                self._door = open_door(self._door_name, self._url)
            except LinkError as error:
                self._door_name = ""
                self._tell(trouble=str(error))
        if self._door:
            self._door.admit()
            if self._sender is not None and not had_sender:
                self._traffic.attach(now_s)

    def _hear_board(self) -> None:
        try:
            data = os.read(self._port.fileno(), 4096)
        except BlockingIOError:
            return
        if not data:
            raise ConnectionError
        traffic, now_s = self._traffic, time.monotonic()
        for status in traffic.from_board(data, now_s):
            self._tell(status=status._asdict(), at_s=now_s, delay_s=traffic.delay_s)
        if traffic.board.is_too_old:
            self._tell(trouble=TOO_OLD)

    def _accept(self) -> None:
        with suppress(OSError):
            client = self._server.accept()[0]
            if len(self._clients) >= _MOST_STRANGERS and user_of(client) != os.geteuid():
                client.close()
                return
            client.setblocking(False)
            self._clients.append(client)

    def _serve(self, client: socket.socket) -> None:
        """Another user's probe may listen, and no more."""
        try:
            message = json.loads(client.recv(MOST_PACKET_BYTES))
            if user_of(client) == os.geteuid():
                self._obey(client, message)
        except ConnectionResetError:  # it has left, but its last message is still to be read
            pass
        except (OSError, ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
            self._clients.remove(client)
            self._joined.discard(client)
            client.close()

    def _obey(self, client: socket.socket, message: dict[str, Any]) -> None:
        if "join" in message:
            self._joined.add(client)
            self._has_had_client = True
            if request := message["join"]:
                self._door_name = str(request["sender"])
                if isinstance(self._port, serial.Serial) and self._port.baudrate != request["baud"]:
                    self._port.baudrate = request["baud"]
        elif steppers := self._traffic.board.steppers:
            steppers.aim(*message["aim"])

    def _tell(self, **message: object) -> None:
        packet = json.dumps(message).encode()
        for client in self._clients:
            with suppress(OSError):  # a client that hangs holds nothing up
                client.send(packet)


def _write(file: int, waiting: bytearray) -> None:
    if waiting:
        with suppress(BlockingIOError):
            del waiting[: os.write(file, waiting)]


def _start(url: str, baud: int) -> None:
    """It lets go of its caller's pipes once it has the port, or has said there why not."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        try:
            server.bind(address_of(url))
        except OSError:  # another was quicker
            return
        server.listen()
        server.setblocking(False)
        with closing(open_port(url, baud)) as port:
            with open(os.devnull, "w") as nowhere:
                for stream in (sys.stdout, sys.stderr):
                    os.dup2(nowhere.fileno(), stream.fileno())
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())
            Relay(url, port, server).run()


if __name__ == "__main__":
    if os.fork():  # so that it is nobody's child
        os._exit(0)
    try:
        _start(sys.argv[1], int(sys.argv[2]))
    except LinkError as refusal:
        sys.exit(str(refusal))
