"""`run_batch`: the one function that the command line and Python both reach."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from neuralreg.errors import InputError
from neuralreg.runtime.machine import can_start_children, check_count
from neuralreg.settings import VERDICT_SETTINGS, Model, Preset, Settings, parse_choice
from neuralreg.workflows.cohort.cases import CohortCase
from neuralreg.workflows.cohort.folder import CohortFolder
from neuralreg.workflows.cohort.job import CaseJob
from neuralreg.workflows.cohort.manifest import BadRow, read_manifest
from neuralreg.workflows.cohort.runners import run_here, run_on_cluster, suitable_workers
from neuralreg.workflows.cohort.summary import CaseSummary, summarise_case, write_summary

_SUMMARY_EVERY_S = 30


def run_batch(
    manifest: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    model: Model | str = Settings.model,
    preset: Preset | str = Settings.preset,
    tolerance: float | None = None,
    different_subjects: bool = False,
    seed: int = Settings.seed,
    device: str = Settings.device,
    landmark_space: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    threads: int | None = None,
    shard: str = "1/1",
    scheduler: str | None = None,
    summary_only: bool = False,
    on_message: Callable[[str], None] = print,
    is_cancelled: Callable[[], bool] | None = None,
) -> list[CaseSummary]:
    """Register each row of a manifest into `output/<id>`, and return this shard's cases, worst first.

    A bad case is reported in its summary. `InputError` is raised only for what stops them all.

    Args:
        manifest: A CSV file with a row for each case.
        output: The cohort's folder. Cases that are finished there are skipped.
        model: `deformable`, `affine` or `rigid`, for rows that leave this cell empty.
        preset: The preset for such rows.
        tolerance: The error in mm that the use allows, for such rows.
        different_subjects: Whether such rows are meant to pair two people.
        seed: The seed for such rows.
        device: The device for such rows.
        landmark_space: lps, ras, voxel0 or voxel1, for such rows whose point files do not state their own.
        overwrite: Whether to redo the cases whose inputs, settings or result files have changed.
        workers: How many cases run at once. By default one a core, within the memory; on a GPU or with `threads`, one.
        threads: The most threads that torch and ITK use for a case. Without it, results do not depend on the cores.
        shard: "I/N" takes every Nth row, from the Ith.
        scheduler: The address of a Dask cluster to run on.
        summary_only: Register nothing: only check the results' files and rebuild the summary.
        on_message: Gets a line for each case. Unlike the summary, it may hold paths and DICOM text.
        is_cancelled: Asked often. True raises `Cancelled`, and finished cases are kept.
    """
    own_rows = _parse_shard(shard)
    check_count("threads", threads)
    check_count("workers", workers)
    if workers and scheduler:
        raise InputError("workers: a scheduler brings its own; leave out one of the two")
    model, preset = parse_choice("model", model, Model), parse_choice("preset", preset, Preset)
    checked = Settings(
        model=model, preset=preset, seed=seed, device=device, tolerance=tolerance, different_subjects=different_subjects
    )
    defaults = {name: getattr(checked, name) for name in ("model", "preset", "seed", "device", *VERDICT_SETTINGS)}
    table = read_manifest(Path(manifest), defaults | ({"landmark_space": landmark_space} if landmark_space else {}))
    folder = CohortFolder(Path(output).absolute())
    folder.create(Path(manifest))

    if table.ignored_columns:
        on_message(f"These columns are ignored: {', '.join(table.ignored_columns)}.")
    rows = table.rows[own_rows]
    for row in rows:
        if isinstance(row, BadRow):
            on_message(_describe(summarise_case(row, folder), row.message))
    jobs = [
        CaseJob(row, folder, overwrite, threads) for row in rows if isinstance(row, CohortCase) and not summary_only
    ]
    if scheduler:
        finished = run_on_cluster(jobs, scheduler, is_cancelled, on_message)
    else:
        workers = (workers or (1 if threads else suitable_workers(jobs))) if can_start_children() else 1
        finished = run_here(jobs, workers, is_cancelled)
    summarised_at = time.monotonic()
    try:
        for count, (job, ended) in enumerate(finished, 1):
            job.note(ended.problem)
            skipped = " (finished earlier)" if ended.skipped else ""
            case = summarise_case(job.case, folder)
            message = ended.problem.message if ended.problem else case.message
            on_message(f"[{count}/{len(jobs)}]{skipped} {_describe(case, message)}")
            if time.monotonic() - summarised_at > _SUMMARY_EVERY_S:
                write_summary(table, folder)
                summarised_at = time.monotonic()
    finally:
        finished.close()
        cases = write_summary(table, folder, check_files=summary_only)
    own_ids = {row.id for row in rows}
    return [case for case in cases if case.id in own_ids]


def _parse_shard(shard: str) -> slice:
    """Turn "I/N" into a slice of the rows. Shard 0 is shard N, so that job arrays may count from 0 or from 1."""
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", str(shard))
    if not match or int(match[1]) > int(match[2]):
        raise InputError(f"shard: got {shard!r}; give I/N with I from 1 to N, such as 2/8")
    number, count = int(match[1]), int(match[2])
    return slice((number - 1) % count, None, count)


def _describe(case: CaseSummary, message: str) -> str:
    name = case.id if case.id and case.id.isprintable() else repr(case.id)
    return f"{name}: {case.outcome}" + (f": {message}" if message else "")
