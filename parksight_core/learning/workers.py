"""Run independent jobs in one-thread worker processes, here or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from typing import Any, TypeVar

from parksight_core.console import core_count
from parksight_core.errors import ParksightError, require_extra
from parksight_core.process import configure_own_process

Job = TypeVar("Job")
Result = TypeVar("Result")

# One thread everywhere: sums then add up in one order, whatever the number of workers.
_ONE_THREAD = dict.fromkeys(
    ["TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"],
    "1",
)
_WORKER = "PARKSIGHT_WORKER"
_one_job_at_a_time = threading.Lock()


def is_worker() -> bool:
    return _WORKER in os.environ


def run_jobs(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[tuple[Job, Result | BaseException]]:
    """Yield each job as it ends, with its result or with what it raised."""
    if not jobs:
        return iter(())
    return _on_cluster(work, jobs, scheduler) if scheduler else _on_cores(work, jobs, workers)


def _run(work: Callable[[Job], Result], job: Job) -> Result:
    import cv2

    if not is_worker():
        os.environ.update(_ONE_THREAD | {_WORKER: "1"})
        configure_own_process()
    cv2.setNumThreads(1)
    with _one_job_at_a_time:  # Keras's seeds and our cached models belong to the whole process
        return work(job)


def _exit_with_parent(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cores(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None
) -> Iterator[tuple[Job, Result | BaseException]]:
    import loky

    # Reused between calls, so each worker imports TensorFlow once.
    pool = loky.get_reusable_executor(
        workers or core_count(),
        timeout=120,
        # Workers cache models and samples on purpose; loky would restart them as leaking.
        env=_ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"},
        initializer=_exit_with_parent,
        initargs=(os.getpid(),),
    )
    pending = {pool.submit(_run, work, job): job for job in jobs}
    try:
        for future in as_completed(pending):
            yield pending.pop(future), future.exception() or future.result()
    finally:
        if pending:
            pool.shutdown(kill_workers=True)


def _on_cluster(
    work: Callable[[Job], Result], jobs: Sequence[Job], scheduler: str
) -> Iterator[tuple[Job, Result | BaseException]]:
    require_extra("distributed", "cluster", "--scheduler")
    import distributed

    try:
        client: Any = distributed.Client(scheduler, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ParksightError(f"{scheduler}: no Dask scheduler answers here") from error
    with client:
        pending = {client.submit(_run, work, job, pure=False): job for job in jobs}
        for future in distributed.as_completed(pending, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = error
            yield pending.pop(future), outcome
