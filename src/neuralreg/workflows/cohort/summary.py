"""`summary.csv` and `index.html`, made from nothing but the manifest and what is in the output folder."""

import math
from collections import Counter
from dataclasses import astuple, dataclass, fields
from functools import partial
from urllib.parse import quote

from neuralreg.errors import InputError, shareable
from neuralreg.io.text import write_csv
from neuralreg.quality import wording
from neuralreg.report.pages import write_page
from neuralreg.results import folder as result_folder
from neuralreg.workflows.cohort.cases import CohortCase
from neuralreg.workflows.cohort.folder import INDEX_PAGE, SUMMARY_TABLE, CaseStatus, CohortFolder
from neuralreg.workflows.cohort.manifest import BadRow, Manifest

_WORST_FIRST = ("failed", CaseStatus.ERROR, CaseStatus.REFUSED, CaseStatus.CHANGED, CaseStatus.PENDING, "review", "ok")


@dataclass(frozen=True)
class CaseSummary:
    """A row of `summary.csv`. Only a case that is done has a verdict and figures."""

    id: str
    status: CaseStatus
    verdict: str | None = None
    landmark_before_mm: float | None = None
    landmark_after_mm: float | None = None
    mean_error_bound_mm: float | None = None
    mean_uncertainty_mm: float | None = None
    message: str = ""
    report: str | None = None
    """The path of its report, relative to the output folder."""

    @property
    def outcome(self) -> str:
        return self.verdict or self.status.value


def summarise_case(row: CohortCase | BadRow, output: CohortFolder, *, check_files: bool = False) -> CaseSummary:
    """Summarise a case without what may name the patient. `check_files` also verifies its result's checksums."""
    if isinstance(row, BadRow):
        return CaseSummary(row.id, CaseStatus.REFUSED, message=shareable(row.message))
    if problem := output.problem_of(row.id):
        return CaseSummary(row.id, problem.status, message=shareable(problem.message))
    folder = output.path / row.id
    if not (folder / result_folder.RECORD).exists():
        return CaseSummary(row.id, CaseStatus.PENDING)
    try:
        record = result_folder.read_checked_record(folder) if check_files else result_folder.read_record(folder)
    except InputError as error:
        return CaseSummary(row.id, CaseStatus.CHANGED, message=shareable(str(error), [folder]))
    qc, landmarks = record["qc"], record["landmarks"]
    errors = (landmarks["mean_before_mm"], landmarks["mean_after_mm"]) if landmarks else (None, None)
    figures = *errors, qc.get("mean_error_bound_mm"), qc.get("mean_uncertainty_mm")
    before, after, bound, uncertainty = (figure and round(figure, 3) for figure in figures)
    report = f"{row.id}/{result_folder.REPORT}"
    return CaseSummary(
        row.id, CaseStatus.DONE, qc["verdict"], before, after, bound, uncertainty, " ".join(qc["reasons"]), report
    )


def write_summary(manifest: Manifest, output: CohortFolder, *, check_files: bool = False) -> list[CaseSummary]:
    """Write the table and the page for all rows of the manifest, and return the cases, worst first."""
    written, summarise = None, partial(summarise_case, output=output, check_files=check_files)
    # Another shard may finish a case, and write its summary, between this one's reading and writing.
    while (cases := _worst_first(list(map(summarise, manifest.rows)))) != written:
        write_csv(output.path / SUMMARY_TABLE, [field.name for field in fields(CaseSummary)], map(astuple, cases))
        values = {"cases": cases, "counts": describe_counts(cases), "quote": quote, "wording": wording}
        write_page(output.path / INDEX_PAGE, "cohort.html", **values)
        written = cases
    return cases


def describe_counts(cases: list[CaseSummary]) -> str:
    """Count the `cases` by outcome, as in "1 refused, 2 ok"."""
    return ", ".join(f"{count} {outcome}" for outcome, count in Counter(case.outcome for case in cases).items())


def _worst_first(cases: list[CaseSummary]) -> list[CaseSummary]:
    """Sort by outcome, then by landmark error if every result has one, and otherwise by error bound."""
    by_landmarks = all(case.landmark_after_mm is not None for case in cases if case.verdict)

    def rank(case: CaseSummary) -> tuple[int, float]:
        error_mm = case.landmark_after_mm if by_landmarks else case.mean_error_bound_mm
        return _WORST_FIRST.index(case.outcome), -math.inf if error_mm is None else -error_mm

    return sorted(cases, key=rank)
