"""The one way to run independent tasks: a map whose results arrive in order."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from numbers import Integral
from typing import Annotated, Any, TypeVar

from pvstat._core.cluster import OUT_OF_MEMORY, Cluster, ClusterWorkers, count_threads
from pvstat._core.errors import (
    ComputingWarning,
    OptionError,
    PvstatError,
    PvstatWarning,
    deferred_warnings,
    on_command_line,
    spell,
    spelling,
    warn,
)
from pvstat._core.options import Option
from pvstat._core.termination import exit_with_parent

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_RESTARTS = 3
_FIRST_TASKS = 16
_WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise glibc returns each task's memory, and getting it back takes a quarter of the next.
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}

Jobs = int | Cluster | None
"""How many local cores to use, a Dask client, or None for every core that this process may use."""


def _check_jobs(jobs: object) -> None:
    is_count = isinstance(jobs, Integral) and not isinstance(jobs, bool) and int(jobs) >= 1
    if not (is_count or isinstance(jobs, Cluster)):
        or_client = "" if on_command_line.get() else ", or a distributed.Client"
        raise OptionError(f"{spell('jobs')} is {jobs!r}; give 1 or more cores{or_client}")


JobsOption = Annotated[
    Jobs,
    Option(
        "How many cores to use. By default, all. The result does not depend on it.",
        "N",
        check=_check_jobs,
        in_python="A `distributed.Client` runs the work on its cluster.",
    ),
]


def count_jobs(jobs: Jobs) -> int:
    """How many tasks can run at once.

    The default respects CPU affinity and a container's quota. In a worker of a
    `multiprocessing.Pool` it is 1, because the pool already occupies the cores.
    """
    if jobs is None:
        from loky import cpu_count

        return 1 if _in_pool() else cpu_count()
    _check_jobs(jobs)
    return max(count_threads(jobs), 1) if isinstance(jobs, Cluster) else int(jobs)


def map_tasks(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    *,
    jobs: Jobs = None,
    threads: bool = False,
    slow_start: bool = False,
) -> Iterator[_Result]:
    """Yield `function(item)` for each item, in order, with few results in memory at once.

    A task must be picklable and depend on its item alone, seed included, so that neither the
    number of workers nor the loss of one can change a result. Its messages spell options as the
    caller's do, and its calls of `warn` are repeated in the caller.

    `threads` suits local work that releases the interpreter lock. `items` may be endless: tasks
    still waiting are cancelled when the caller stops. `slow_start` suits items that improve with
    the results so far: it sends few tasks at first, and one more for each result.
    """
    task = partial(_run_task, function, on_command_line.get())
    if isinstance(jobs, Cluster):
        yield from _in_order(items, partial(ClusterWorkers, jobs, task), slow_start)
        return
    remaining = iter(items)
    first = list(islice(remaining, 2))
    items = chain(first, remaining)
    count = 1 if jobs is None and len(first) < 2 else count_jobs(jobs)
    if count == 1 or len(first) < 2:
        yield from map(function, items)
    elif threads:
        with ThreadPoolExecutor(count) as pool:
            yield from _in_order(items, lambda: _LocalWorkers(pool, count, task), slow_start)
    elif _in_pool():
        message = "a worker of a multiprocessing.Pool cannot start processes, so it uses one core"
        warn(f"{message}; leave out {spell('jobs')}", ComputingWarning)
        yield from map(function, items)
    else:
        yield from _in_order(
            items, lambda: _LocalWorkers(_processes(count), count, task), slow_start
        )


class _LocalWorkers:
    """Runs one function in `count` threads or processes, with the methods of `ClusterWorkers`."""

    def __init__(self, executor: Executor, count: int, function: Callable[[Any], Any]) -> None:
        self._executor, self._count, self._function = executor, count, function

    def queue_length(self) -> int:
        return 2 * self._count

    def submit(self, item: Any) -> Future[Any]:
        return self._executor.submit(self._function, item)

    def result(self, future: Future[Any]) -> Any:
        return future.result()


def _processes(count: int) -> Executor:
    # Unlike multiprocessing, loky needs no `__main__` guard in the user's script.
    from loky import get_reusable_executor

    return get_reusable_executor(
        count, initializer=exit_with_parent, initargs=(os.getpid(),), env=_WORKER_ENVIRONMENT
    )


def _in_pool() -> bool:
    from multiprocessing import current_process

    return current_process().daemon


def _run_task(
    function: Callable[[_Item], _Result], command_line: bool, item: _Item
) -> tuple[_Result, list[PvstatWarning]]:
    """What a worker does for one item. It returns the warnings along with the result."""
    warnings: list[PvstatWarning] = []
    token = deferred_warnings.set(warnings)
    try:
        with spelling(command_line=command_line):
            return function(item), warnings
    finally:
        deferred_warnings.reset(token)


def _in_order(
    items: Iterable[Any], start: Callable[[], _LocalWorkers | ClusterWorkers], slow_start: bool
) -> Iterator[Any]:
    """`start` gives the workers, and is called again if one of their processes dies."""
    remaining, workers, restarts = iter(items), start(), 0
    waiting: deque[Any] = deque()
    futures: deque[Future[Any]] = deque()
    most_ahead = _FIRST_TASKS if slow_start else sys.maxsize
    try:
        while True:
            ahead = min(workers.queue_length(), most_ahead)
            waiting.extend(islice(remaining, max(ahead - len(waiting), 0)))
            if not waiting:
                return
            try:
                futures.extend(map(workers.submit, islice(waiting, len(futures), None)))
                result, warnings = workers.result(futures[0])
            except BrokenExecutor as error:
                if (restarts := restarts + 1) > _MOST_RESTARTS:
                    message = f"workers keep dying, {OUT_OF_MEMORY} ({spell('jobs')})"
                    raise PvstatError(message) from error
                workers = start()
                futures.clear()
                continue
            waiting.popleft()
            futures.popleft()
            most_ahead += 1
            for warning in warnings:
                warn(str(warning), type(warning))
            yield result
    finally:
        for future in futures:
            future.cancel()
