"""Serves the routes from threads of the service's own process."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from copy import copy
from typing import Any

from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server

from edgeopt.errors import InputError
from edgeopt.history.store.database import Store
from edgeopt.service.vitals import Vitals
from edgeopt.web.access import MOST_UPLOAD_BYTES, Access
from edgeopt.web.app import make_app
from edgeopt.web.shared import MOST_WAITING
from edgeopt.web.site import Running
from edgeopt.web.views.units import METRIC, Units

log = logging.getLogger(__name__)

_MOST_BYTES = 500_000  # waitress keeps this much in memory


@contextmanager
def serving(
    listen: str,
    store: Store,
    vitals: Callable[[], Vitals],
    units: Callable[[], Units] = lambda: METRIC,
    service: Running | None = None,
) -> Iterator[str]:
    """Yields the address. Port 0 takes a free one, and no host means loopback."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    host, _, port = listen.rpartition(":")
    app = make_app(store, vitals, units, service)
    sockets: dict[int, Any] = {}
    try:
        server: Any = create_server(
            app,
            listen=f"{host or '127.0.0.1'}:{port}",
            threads=MOST_WAITING + 4,
            map=sockets,
            max_request_body_size=_MOST_BYTES,
            max_request_header_size=16384,
            connection_limit=400,  # a browser keeps up to six
            asyncore_use_poll=True,
            **_trusting(service and service.config.file.web.proxy),
        )
    except (OSError, ValueError) as error:
        raise InputError(f'[web] listen = "{listen}" cannot be used: {error}.') from error
    for each in sockets.values():
        each.channel_class = _channel_for(app.extensions["access"])
    bound = getattr(server, "effective_listen", None) or [(None, server.effective_port)]
    address = f"http://{host or '127.0.0.1'}:{bound[0][1]}/"
    threading.Thread(target=server.run, name="web", daemon=True).start()
    log.info("Serving %s", address)
    with closing(app.extensions["page"]):
        try:
            yield address
        finally:
            server.task_dispatcher.shutdown()  # a request under way still holds a connection


def _channel_for(access: Access) -> type[HTTPChannel]:
    """waitress stores a whole body before a view can refuse it, so only engineers get the room."""

    class Parser(HTTPRequestParser):
        def parse_header(self, header_plus: bytes) -> None:
            super().parse_header(header_plus)
            is_large = self.chunked or self.content_length >= _MOST_BYTES
            if is_large and access.may_upload(self.headers):
                self.adj = copy(self.adj)
                self.adj.max_request_body_size = MOST_UPLOAD_BYTES

    class Channel(HTTPChannel):
        parser_class = Parser

    return Channel


def _trusting(proxy: object) -> dict[str, Any]:
    """From any other address, waitress drops these headers."""
    headers = {f"x-forwarded-{what}" for what in ("for", "host", "proto")}
    return {"trusted_proxy": str(proxy), "trusted_proxy_headers": headers} if proxy else {}
