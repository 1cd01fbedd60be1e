"""A cohort's output folder. Each case has files of its own, so that runs on several machines need no lock."""

import json
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from neuralreg.io import result_folder
from neuralreg.io.atomic import atomic_write

SUMMARY_TABLE, INDEX_PAGE = SUMMARY_FILES = "summary.csv", "index.html"


class Status(StrEnum):
    DONE = "done"
    REFUSED = "refused"
    """Its row or one of its files was."""
    CHANGED = "changed"
    """Its folder holds a result, but not the one that its row asks for."""
    ERROR = "error"
    PENDING = "pending"


@dataclass(frozen=True)
class Problem:
    status: Status
    message: str


@dataclass(frozen=True)
class CohortFolder:
    path: Path

    @property
    def problems(self) -> Path:
        """Why cases have no result. No id starts with a dot."""
        return self.path / ".batch"

    def create(self, manifest: Path, *, overwrite: bool) -> None:
        """Refuses a folder whose summary files are someone else's."""
        is_taken = any((self.path / name).exists() for name in SUMMARY_FILES) and not self.problems.is_dir()
        result_folder.check_destination(self.path, [manifest], overwrite=overwrite or not is_taken, names=SUMMARY_FILES)
        self.problems.mkdir(parents=True, exist_ok=True)

    def problem_of(self, case_id: str) -> Problem | None:
        try:
            status, message = json.loads(self._note(case_id).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return Problem(Status(status), message)

    def set_problem(self, case_id: str, problem: Problem | None) -> None:
        if problem is None:
            self._note(case_id).unlink(missing_ok=True)
            return
        with atomic_write(self._note(case_id)) as scratch:
            scratch.write_text(json.dumps([problem.status, problem.message]))

    def _note(self, case_id: str) -> Path:
        return self.problems / f"{case_id}.json"
