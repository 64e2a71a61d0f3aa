"""The bridge's command line, and its exit statuses."""

import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing

from edgeopt.connect.linuxcnc.controller import Controller, ControllerGone
from edgeopt.connect.linuxcnc.ledger import Ledger, open_ledger
from edgeopt.connect.linuxcnc.link import Link
from edgeopt.connect.linuxcnc.loop import Bridge
from edgeopt.connect.linuxcnc.options import Options, read_options
from edgeopt.connect.linuxcnc.watchdog import Watchdog, restore
from edgeopt.errors import InputError

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> int:
    logging.basicConfig(format="%(levelname)s %(message)s", level=logging.INFO, force=True)
    try:
        options = read_options(arguments)
        (_resume if options.action == "resume" else _run)(options)
    except ControllerGone:
        log.info("LinuxCNC has shut down.")
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def _run(options: Options) -> None:
    link = Link(options.broker, options.machine)
    controller = Controller(options.nml_file)
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: stops.append(received))
    with ExitStack() as stack:
        ledger_file = open_ledger()
        stack.callback(os.close, ledger_file)
        if not (ledger := Ledger(ledger_file)).is_empty:  # the last bridge died with its watchdog
            restore(controller, ledger, lambda: stops)
            if stops:
                return
        watchdog = stack.enter_context(closing(Watchdog(ledger_file, options.nml_file)))
        bridge = Bridge(controller, link, options.interval_s, ledger, watchdog.beat)
        stack.enter_context(closing(link)).start()
        bridge.run(lambda: len(stops))


def _resume(options: Options) -> None:
    with closing(Link(options.broker, options.machine)) as link:
        link.start()
        link.wait_connected()
        link.send_resume()
