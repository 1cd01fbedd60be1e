"""One case from its files to its result folder: the same job on this machine and on a cluster's worker."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from neuralreg.errors import OUT_OF_MEMORY, Cancelled, InputError, is_out_of_memory, shareable
from neuralreg.io.images import is_dicom_source
from neuralreg.quality.record import changed_keys
from neuralreg.results import folder as result_folder
from neuralreg.results.destination import check_destination, unfinished_saves
from neuralreg.results.result import Result
from neuralreg.runtime.threads import same_on_any_cores, torch_threads
from neuralreg.workflows.cohort.cases import CohortCase
from neuralreg.workflows.cohort.fingerprint import fingerprint
from neuralreg.workflows.cohort.folder import CaseStatus, CohortFolder, Problem
from neuralreg.workflows.entry_points import ENTRY_POINTS


@dataclass(frozen=True)
class JobResult:
    problem: Problem | None = None
    """Why the case has no result. The message is not yet made `shareable`, so it may name the patient."""
    skipped: bool = False


@dataclass(frozen=True)
class CaseJob:
    case: CohortCase
    output: CohortFolder
    overwrite: bool
    threads: int | None

    def run(self, is_cancelled: Callable[[], bool] | None = None) -> JobResult:
        """Register the case unless it is finished. Raises only on an interrupt, or when `is_cancelled` says so."""
        if not self.output.notes.is_dir():
            lost = f"the output folder is not there; every worker must see the same storage at {self.output.path}"
            return JobResult(Problem(CaseStatus.ERROR, lost))
        try:
            with self.output.running(self.case.id):
                return self._run(is_cancelled)
        except Cancelled:
            raise
        except Exception as error:  # one case must not end an unattended run
            return JobResult(problem_from(error))

    def note(self, problem: Problem | None) -> None:
        """Keep the case's `problem` for the summary, without what may name the patient."""
        if problem:
            files = [self.output.path / self.case.id, *filter(_says_nothing_personal, self.case.paths)]
            problem = replace(problem, message=shareable(problem.message, files))
        self.output.set_problem(self.case.id, problem)

    def _run(self, is_cancelled: Callable[[], bool] | None) -> JobResult:
        folder, wanted = self.output.path / self.case.id, fingerprint(self.case)
        outdated = None
        if (folder / result_folder.RECORD).exists():
            if not (difference := self._difference(folder, wanted)):
                return JobResult(skipped=True)
            outdated = Problem(CaseStatus.CHANGED, f"{difference}; give --overwrite to redo it")
            if not self.overwrite:
                return JobResult(outdated)
        self.note(outdated)  # what the summary says if this run is interrupted
        # A kill during a save leaves its scratch folder, and perhaps some files of a result without their record.
        overwrite = self.overwrite or bool(unfinished_saves(folder))
        has_landmarks = any(name.endswith("landmarks") for name in self.case.files)
        check_destination(folder, self.case.paths, overwrite=overwrite, landmarks=has_landmarks)
        with _bounded_threads(self.threads):
            result = self._register(is_cancelled).labelled(self.case.label)
            result.with_parts(record={**result.record, "batch": wanted}).save(folder, overwrite)
        return JobResult()

    def _difference(self, folder: Path, wanted: dict[str, Any]) -> str | None:
        """Say why the result in the case's folder will not do."""
        try:
            record = result_folder.read_checked_record(folder)
        except InputError as error:
            return str(error).rpartition(";")[0]
        if not record.get("batch"):
            return "its folder holds a result that no batch made"
        changed = changed_keys(record["batch"], wanted, type(self.case.settings))
        return f"{', '.join(changed)} changed since its result was made" if changed else None

    def _register(self, is_cancelled: Callable[[], bool] | None) -> Result:
        case = self.case
        function = ENTRY_POINTS[case.engine.name]
        return function(
            **case.files, **case.options, structures=case.structures, settings=case.settings, is_cancelled=is_cancelled
        )


def _says_nothing_personal(path: Path) -> bool:
    """Whether a refusal of this input is free of header text, which that of DICOM is not."""
    return path.is_file() and not (os.access(path, os.R_OK) and is_dicom_source(path))


def problem_from(error: Exception) -> Problem:
    if is_out_of_memory(error):
        return Problem(CaseStatus.ERROR, OUT_OF_MEMORY)
    if isinstance(error, InputError):
        return Problem(CaseStatus.REFUSED, str(error))
    return Problem(CaseStatus.ERROR, " ".join(f"{type(error).__name__}: {error}".split()))


@contextmanager
def _bounded_threads(threads: int | None) -> Iterator[None]:
    """Limit the threads of torch and ITK, and restore both limits afterwards: the process may be Slicer."""
    if threads is None:
        with same_on_any_cores():
            yield
        return
    earlier = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
    try:
        with torch_threads(threads):
            yield
    finally:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(earlier)
