"""The one way to run independent tasks: a map whose results arrive in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from pvstat.errors import InputError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def count_jobs(jobs: int | None) -> int:
    """How many workers `jobs` asks for. None means every core that this process may use."""
    if jobs is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if jobs < 1:
        raise InputError(f"jobs is {jobs}; ask for 1 or more")
    return jobs


def map_tasks(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    *,
    jobs: int | None = None,
    threads: bool = False,
) -> Iterator[_Result]:
    """Yield `function(item)` for each item, in order, with few results in memory at once.

    A task must be picklable and depend on its item alone, seed included, so that the number of
    workers cannot change a result. `threads` suits work that releases the interpreter lock.
    `items` may be endless: tasks still waiting are cancelled when the caller stops.
    """
    workers = count_jobs(jobs)
    remaining = iter(items)
    first = list(islice(remaining, 2))
    tasks = chain(first, remaining)
    if workers == 1 or len(first) < 2:
        yield from map(function, tasks)
    elif threads:
        with ThreadPoolExecutor(workers) as executor:
            yield from _in_order(executor, function, tasks, 2 * workers)
    else:
        # Unlike multiprocessing, loky needs no `__main__` guard in the user's script.
        from loky import get_reusable_executor

        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        pool = get_reusable_executor(workers, env=one_thread)
        yield from _in_order(pool, function, tasks, 2 * workers)


def _in_order(
    executor: Executor, function: Callable[[_Item], _Result], items: Iterable[_Item], ahead: int
) -> Iterator[_Result]:
    pending: deque[Future[_Result]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
