"""Worker processes on this machine.

A new worker imports this module first, and must limit its threads before NumPy or Polars loads.
"""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from roadgaze.cli.batch_task import Listener, Task

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "POLARS_MAX_THREADS",
)


def usable_cores() -> int:
    """The cores that this process may run on, which under SLURM are the job's own."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_in_workers(tasks: Sequence["Task"], listen: "Listener", count: int) -> None:
    """Run tasks in `count` processes. One that dies fails its own task only, and is replaced.

    The standard library's pools cannot say whose task killed a worker, and give up on all.
    """
    from roadgaze.cli.batch_task import Advanced, Failed

    waiting = deque(enumerate(tasks))
    workers: list[_Worker] = []
    try:
        while waiting or workers:
            while waiting and len(workers) < count:
                workers.append(_Worker())
                workers[-1].give(*waiting.popleft())
            ready = wait([worker.pipe for worker in workers])
            for worker in [worker for worker in workers if worker.pipe in ready]:
                index, alive = worker.index, True
                try:
                    message = worker.pipe.recv()
                except (EOFError, OSError):
                    message, alive = Failed(worker.cause_of_death()), False
                if not isinstance(message, Advanced):
                    if alive and waiting:
                        worker.give(*waiting.popleft())
                    else:
                        worker.stop()
                        workers.remove(worker)
                listen(index, message)
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    def __init__(self) -> None:
        # A forked copy of a process that has used Polars or ONNX Runtime can deadlock.
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.index = -1
        self._process = context.Process(target=_serve, args=(theirs,))
        self._process.start()
        theirs.close()

    def give(self, index: int, task: "Task") -> None:
        self.index = index
        with suppress(OSError):  # a dead worker is noticed when its pipe is read
            self.pipe.send(task)

    def cause_of_death(self) -> str:
        self._process.join()
        code = self._process.exitcode or 0
        if code >= 0:
            return f"Its worker stopped with exit status {code}."
        hint = " If memory ran out, try fewer --jobs." if -code == 9 else ""
        return f"Its worker was ended by a signal ({signal.strsignal(-code)}).{hint}"

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command stops its workers itself
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    with suppress(EOFError, ConnectionError):  # the command has gone
        while True:
            pipe.send(pipe.recv().perform(pipe.send))
