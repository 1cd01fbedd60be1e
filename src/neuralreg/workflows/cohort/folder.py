"""A cohort's output folder. Each case has files of its own, so that runs on several machines need no lock."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from neuralreg.geometry.content_hash import file_sha256
from neuralreg.io.atomic import atomic_write
from neuralreg.results import folder as result_folder
from neuralreg.results.destination import check_outputs

SUMMARY_TABLE, INDEX_PAGE = SUMMARY_FILES = "summary.csv", "index.html"


class CaseStatus(StrEnum):
    DONE = "done"
    REFUSED = "refused"
    """Its row or one of its files was refused."""
    CHANGED = "changed"
    """Its folder holds a result, but not the one that its row asks for."""
    ERROR = "error"
    PENDING = "pending"


@dataclass(frozen=True)
class Problem:
    status: CaseStatus
    message: str


@dataclass(frozen=True)
class CohortFolder:
    path: Path

    @property
    def notes(self) -> Path:
        """The hidden folder that says why cases have no result. No id starts with a dot."""
        return self.path / ".batch"

    def create(self, manifest: Path) -> None:
        """Make the folder, unless the summary would replace the `manifest` or someone else's files."""
        table = self.path / SUMMARY_TABLE
        # A copy of the folder may have lost what is hidden.
        is_ours = self.notes.is_dir() or (table.is_file() and table.read_bytes().startswith(b"id,status,verdict,"))
        check_outputs(self.path, SUMMARY_FILES, SUMMARY_FILES if is_ours else (), [manifest], overwrite=True)
        self.notes.mkdir(parents=True, exist_ok=True)

    def problem_of(self, case_id: str) -> Problem | None:
        """Read what was last noted against the case `case_id`, unless it has had a new result since."""
        try:
            status, message, *noted_result = json.loads(self._note(case_id).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        is_outdated = noted_result and noted_result != [self._result_hash(case_id)]
        return None if is_outdated else Problem(CaseStatus(status), message)

    def set_problem(self, case_id: str, problem: Problem | None) -> None:
        """Note a `problem` against the case `case_id` as it is now. None removes the note."""
        if problem is None:
            self._note(case_id).unlink(missing_ok=True)
            return
        with atomic_write(self._note(case_id)) as scratch:
            scratch.write_text(json.dumps([problem.status, problem.message, self._result_hash(case_id)]))

    @contextmanager
    def running(self, case_id: str) -> Iterator[None]:
        """Count a start of the case `case_id`. Any ending clears the count, so only a killed process leaves it."""
        with self._starts(case_id).open("ab") as file:
            file.write(b"+")
        try:
            yield
        finally:
            self._starts(case_id).unlink(missing_ok=True)

    def crash_count(self, case_id: str) -> int:
        """Count the processes that died in a row while they ran the case `case_id`."""
        try:
            return self._starts(case_id).stat().st_size
        except FileNotFoundError:
            return 0

    def _result_hash(self, case_id: str) -> str | None:
        record = self.path / case_id / result_folder.RECORD
        return file_sha256(record) if record.is_file() else None

    def _note(self, case_id: str) -> Path:
        return self.notes / f"{case_id}.json"

    def _starts(self, case_id: str) -> Path:
        return self.notes / f"{case_id}.starts"
