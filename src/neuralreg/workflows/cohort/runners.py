"""Where jobs run. Each runner yields a job with its `JobResult` as soon as it has one."""

import time
from collections import Counter
from collections.abc import Callable, Generator

from neuralreg.errors import OUT_OF_MEMORY, InputError
from neuralreg.runtime.devices import choose_device
from neuralreg.runtime.machine import room_for_fits
from neuralreg.runtime.processes import Children
from neuralreg.runtime.progress import Reporter
from neuralreg.workflows.cohort.folder import CaseStatus, Problem
from neuralreg.workflows.cohort.job import CaseJob, JobResult, problem_from

_POLL_S = 0.5
_MOST_SUBMISSIONS = 3
_KILLED = Problem(
    CaseStatus.ERROR, "its workers died, most likely for lack of memory; raise their --memory-limit, or run fewer"
)


def suitable_workers(jobs: list[CaseJob]) -> int:
    """One for each core, within the memory. Cases that run on a GPU would crowd its memory, so they get one."""
    workers, devices = min(room_for_fits(cores_each=1), len(jobs)), {job.case.settings.device for job in jobs}
    if workers < 2 or devices - {"cpu", "auto"} or ("auto" in devices and choose_device("auto") != "cpu"):
        return 1
    return workers


def run_here(
    jobs: list[CaseJob], workers: int, is_cancelled: Callable[[], bool] | None
) -> Generator[tuple[CaseJob, JobResult]]:
    """Run the `jobs` in so many child processes, or with one worker in this process, until `is_cancelled`."""
    report, shared, alone = Reporter(is_cancelled=is_cancelled), list[CaseJob](), list[CaseJob]()
    # A case that killed a process, as by lack of memory, goes last and alone, so that it cannot hold up the rest.
    for job in sorted(jobs, key=lambda job: job.output.crash_count(job.case.id)):
        (shared if workers > 1 and not job.output.crash_count(job.case.id) else alone).append(job)
    with Children(workers) as children:
        for number, ended in children.as_finished([job.run for job in shared], report):
            if ended is None or (ended.problem and ended.problem.message == OUT_OF_MEMORY):
                alone.insert(0, shared[number])
            else:
                yield shared[number], ended
    for job in alone:
        report(0)
        yield job, job.run(is_cancelled)


def run_on_cluster(
    jobs: list[CaseJob], scheduler: str, is_cancelled: Callable[[], bool] | None, say: Callable[[str], None]
) -> Generator[tuple[CaseJob, JobResult]]:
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
