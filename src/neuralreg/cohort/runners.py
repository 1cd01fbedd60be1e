"""Where jobs run. Each runner yields a job with its ending as soon as it has one."""

import time
from collections.abc import Callable, Iterator

from neuralreg.cohort.folder import Problem, Status
from neuralreg.cohort.job import Ending, Job, ended_by
from neuralreg.errors import InputError
from neuralreg.progress import Reporter

_STARTED = Problem(Status.PENDING, "it was started and has not finished")
_POLL_S = 0.5


def run_here(jobs: list[Job], is_cancelled: Callable[[], bool] | None) -> Iterator[tuple[Job, Ending]]:
    # A case that killed the last run, as by lack of memory, goes last so that it cannot hold up the rest for ever.
    for job in sorted(jobs, key=lambda job: job.output.problem_of(job.case.id) == _STARTED):
        Reporter(is_cancelled=is_cancelled)(0)
        job.output.set_problem(job.case.id, _STARTED)
        yield job, job.run(is_cancelled)


def run_on_cluster(
    jobs: list[Job], scheduler: str, is_cancelled: Callable[[], bool] | None, say: Callable[[str], None]
) -> Iterator[tuple[Job, Ending]]:
    """The scheduler gives a dead worker's job to another. Only paths and settings travel, never images."""
    try:
        import distributed
    except ImportError:
        raise InputError("scheduler: Dask is not installed; install neuralreg with its dask extra") from None
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"scheduler {scheduler}: it cannot be reached; give its address, as tcp://HOST:8786"
        ) from error
    with client:
        if not client.nthreads():
            say("The scheduler has no workers yet. Waiting for them.")
        waiting = dict(zip(client.map(Job.run, jobs, pure=False), jobs, strict=True))
        while waiting:
            Reporter(is_cancelled=is_cancelled)(0)
            for future in [each for each in waiting if each.done()]:
                if future.cancelled():
                    raise OSError(f"scheduler {scheduler}: it was lost; run the command again to go on from here")
                try:
                    ending = future.result()
                except Exception as error:  # the job killed every worker that it was given to
                    ending = ended_by(error)
                yield waiting.pop(future), ending
            time.sleep(_POLL_S if waiting else 0)
