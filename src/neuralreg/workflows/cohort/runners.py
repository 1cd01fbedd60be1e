"""Where jobs run. Each runner yields a job with its `JobResult` as soon as it has one."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

from neuralreg.errors import InputError
from neuralreg.runtime.progress import Reporter
from neuralreg.workflows.cohort.folder import CaseStatus, Problem
from neuralreg.workflows.cohort.job import CaseJob, JobResult, problem_from

_POLL_S = 0.5
_MOST_SUBMISSIONS = 3
_KILLED = Problem(
    CaseStatus.ERROR, "its workers died, most likely for lack of memory; raise their --memory-limit, or run fewer"
)


def run_here(jobs: list[CaseJob], is_cancelled: Callable[[], bool] | None) -> Iterator[tuple[CaseJob, JobResult]]:
    """Run the `jobs` one after another in this process, until `is_cancelled` says to stop."""
    # A case that killed the last run, as by lack of memory, goes last so that it cannot hold up the rest for ever.
    for job in sorted(jobs, key=lambda job: job.output.crash_count(job.case.id)):
        Reporter(is_cancelled=is_cancelled)(0)
        yield job, job.run(is_cancelled)


def run_on_cluster(
    jobs: list[CaseJob], scheduler: str, is_cancelled: Callable[[], bool] | None, say: Callable[[str], None]
) -> Iterator[tuple[CaseJob, JobResult]]:
    """Run jobs on a Dask cluster, which gives a dead worker's job to another. No image passes through it."""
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
        waiting = dict(zip(client.map(CaseJob.run, jobs, pure=False), jobs, strict=True))
        submissions, had_workers = Counter(job.case.id for job in jobs), True
        while waiting:
            Reporter(is_cancelled=is_cancelled)(0)
            for future in [each for each in waiting if each.done()]:
                if future.cancelled():
                    raise OSError(f"scheduler {scheduler}: it was lost; run the command again to go on from here")
                job = waiting.pop(future)
                try:
                    ended = future.result()
                except distributed.KilledWorker:
                    # Dask blames every job that a dead worker held, even one that only waited there.
                    if job.output.crash_count(job.case.id) < 2 and submissions[job.case.id] < _MOST_SUBMISSIONS:
                        submissions[job.case.id] += 1
                        waiting[client.submit(CaseJob.run, job, pure=False)] = job
                        continue
                    ended = JobResult(_KILLED)
                except Exception as error:
                    ended = JobResult(problem_from(error))
                yield job, ended
            if waiting and client.status == "running":
                has_workers = bool(client.nthreads())
                if had_workers and not has_workers:
                    say(f"The scheduler has no workers, and {len(waiting)} of the cases remain. Waiting for workers.")
                had_workers = has_workers
            time.sleep(_POLL_S if waiting else 0)
