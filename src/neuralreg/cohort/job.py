"""One case from its files to its result folder: the same job on this machine and on a cluster's worker."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import SimpleITK as sitk

from neuralreg.cohort.cases import BRAIN_SHIFT, CohortCase
from neuralreg.cohort.fingerprint import fingerprint
from neuralreg.cohort.folder import CohortFolder, Problem, Status
from neuralreg.correction import correct_brain_shift
from neuralreg.errors import Cancelled, InputError
from neuralreg.io import result_folder
from neuralreg.registration import register
from neuralreg.result import Result
from neuralreg.saved import SavedResult
from neuralreg.threads import torch_threads


@dataclass(frozen=True)
class Ending:
    problem: Problem | None = None
    skipped: bool = False


@dataclass(frozen=True)
class Job:
    case: CohortCase
    output: CohortFolder
    overwrite: bool
    threads: int | None

    def run(self, is_cancelled: Callable[[], bool] | None = None) -> Ending:
        """Safe to run again at any time. Only a cancel or an interrupt is raised."""
        try:
            return self._run(is_cancelled)
        except Cancelled:
            raise
        except InputError as error:
            return Ending(Problem(Status.REFUSED, str(error)))
        except Exception as error:  # one case must not end an unattended run
            return ended_by(error)

    def _run(self, is_cancelled: Callable[[], bool] | None) -> Ending:
        if not self.output.problems.is_dir():
            raise OSError(f"{self.output.path} is not there; every worker must see the same storage at the same path")
        folder, wanted = self.output.path / self.case.id, fingerprint(self.case)
        if (folder / result_folder.RECORD).exists():
            if not (difference := self._difference(wanted)):
                return Ending(skipped=True)
            if not self.overwrite:
                return Ending(Problem(Status.CHANGED, f"{difference}; give --overwrite to redo it"))
        # A kill during a save leaves its scratch folder, and perhaps some files of a result without their record.
        leftovers = list(folder.glob(f"{result_folder.SCRATCH_PREFIX}*"))
        overwrite = self.overwrite or bool(leftovers)
        result_folder.check_destination(
            folder, [*self.case.files.values(), *self.case.structures.values()], overwrite=overwrite
        )
        with _bounded_threads(self.threads):
            result = self._register(is_cancelled).labelled(self.case.label)
            replace(result, record={**result.record, "batch": wanted}).save(folder, overwrite)
        for scratch in leftovers:
            shutil.rmtree(scratch, ignore_errors=True)
        return Ending()

    def _difference(self, wanted: dict[str, Any]) -> str | None:
        """Why the result in the case's folder will not do."""
        try:
            saved = SavedResult(self.output.path / self.case.id)
            for name in saved.record["files"].keys() & result_folder.DATA_FILES:
                saved.path(name)
        except InputError as error:
            return str(error).rpartition(";")[0]
        if not (made_from := saved.record.get("batch")):
            return "its folder holds a result that no batch made"
        changed = sorted(name for name in wanted.keys() | made_from.keys() if wanted.get(name) != made_from.get(name))
        return f"{', '.join(changed)} changed since its result was made" if changed else None

    def _register(self, is_cancelled: Callable[[], bool] | None) -> Result:
        case = self.case
        function: Callable[..., Result] = correct_brain_shift if case.kind == BRAIN_SHIFT else register
        return function(
            **case.files, **case.options, structures=case.structures, settings=case.settings, is_cancelled=is_cancelled
        )


def ended_by(error: BaseException) -> Ending:
    return Ending(Problem(Status.ERROR, " ".join(f"{type(error).__name__}: {error}".split())))


@contextmanager
def _bounded_threads(threads: int | None) -> Iterator[None]:
    """Both limits are the whole process's, which may be Slicer, so they are put back."""
    if threads is None:
        yield
        return
    earlier = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
    try:
        with torch_threads(threads):
            yield
    finally:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(earlier)
