"""Runs tasks one at a time, each in a new process of low priority, so that no answer waits."""

import json
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Literal

from edgeopt.compute.supervised import Supervised
from edgeopt.errors import DeviceError, InputError, ModelError

log = logging.getLogger(__name__)

TIME_LIMIT_S = 600.0
NICENESS = 15  # behind the service, and behind the simulations that machines wait for

Tell = Callable[[str, float], None]  # what is being done, and the share of all that is done
Work = Callable[[Tell], Any]  # it is pickled, and returns what JSON can hold


@dataclass(eq=False)
class Task:
    work: Work
    state: Literal["waiting", "working", "done", "failed"] = "waiting"
    words: str = "Waiting for other work to end"
    share: float = 0.0
    result: bytes = b""  # JSON, which the service passes on unread

    @property
    def is_over(self) -> bool:
        return self.state in ("done", "failed")


class Worker:
    def __init__(self) -> None:
        self._queue = ThreadPoolExecutor(1, "workbench")
        self._lock = threading.Lock()
        self._running: dict[Task, Supervised] = {}

    def submit(self, work: Work) -> Task:
        self._queue.submit(self._run, task := Task(work))
        return task

    def stop(self, task: Task, why: str = "It was stopped.") -> None:
        with self._lock:
            if not task.is_over:
                task.words, task.state = why, "failed"
            if process := self._running.pop(task, None):
                process.end()

    def close(self) -> None:
        """Stop each task first."""
        self._queue.shutdown(cancel_futures=True)

    def _run(self, task: Task) -> None:
        late = f"It took over {TIME_LIMIT_S:g} s, and was stopped. The command line has no limit."
        timer = threading.Timer(TIME_LIMIT_S, self.stop, [task, late])
        child = None
        try:
            with self._lock:
                if task.is_over:
                    return
                task.words, task.state = "Starting", "working"
                child = self._running[task] = Supervised(_serve, niceness=NICENESS)
            timer.start()
            child.connection.send(task.work)
            while not task.is_over:
                self._note(task, *child.connection.recv())
        except (EOFError, OSError) as error:
            if not task.is_over:
                log.warning("A task of the page ended early: %r", error)
        finally:
            timer.cancel()
            self.stop(task, "Its process ended early, perhaps for want of memory. See the log.")
            if child:
                child.close()

    def _note(self, task: Task, state: Any, words: str, share: float, result: bytes) -> None:
        with self._lock:
            if not task.is_over:
                task.result, task.words, task.share, task.state = result, words, share, state


def _serve(connection: Connection) -> None:
    work: Work = connection.recv()
    try:
        result = work(lambda words, share: connection.send(("working", words, share, b"")))
    except (InputError, DeviceError, ModelError, OSError) as error:
        connection.send(("failed", str(error), 0.0, b""))
    else:
        connection.send(("done", "Done", 1.0, json.dumps(result, allow_nan=False).encode()))
