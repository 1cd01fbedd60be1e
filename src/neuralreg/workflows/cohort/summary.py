"""`summary.csv` and `index.html`, made from nothing but the manifest and what is in the output folder."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from urllib.parse import quote

from neuralreg.errors import InputError, shareable
from neuralreg.io.text import write_csv
from neuralreg.quality import wording
from neuralreg.report.pages import write_page
from neuralreg.report.quantities import mean_dice
from neuralreg.results import folder as result_folder
from neuralreg.workflows.cohort.cases import CohortCase
from neuralreg.workflows.cohort.folder import INDEX_PAGE, SUMMARY_TABLE, CaseStatus, CohortFolder
from neuralreg.workflows.cohort.manifest import BadRow, Manifest

_WORST_FIRST = ("failed", CaseStatus.ERROR, CaseStatus.REFUSED, CaseStatus.CHANGED, CaseStatus.PENDING, "review", "ok")
_RANKED_BY = {"landmark_after_mm": -1, "mean_dice_after": 1, "mean_error_bound_mm": -1}
"""The sign is that of a change for the better."""
_FIGURES = {
    "landmark_before_mm": "Landmark error before, mm",
    "landmark_after_mm": "Landmark error after, mm",
    "mean_dice_before": "Dice before",
    "mean_dice_after": "Dice after",
    "mean_error_bound_mm": "95% error bound, mm",
    "mean_uncertainty_mm": None,
}
"""The columns of figures, with their titles on the page. The uncertainty would be mistaken for an error there."""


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
    mean_dice_before: float | None = None
    mean_dice_after: float | None = None
    """Like the one before, a mean over the case's labels."""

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
    values = *errors, *(mean_dice(qc) or (None, None)), qc.get("mean_error_bound_mm"), qc.get("mean_uncertainty_mm")
    figures = {name: value and round(value, 3) for name, value in zip(_FIGURES, values, strict=True)}
    message, report = " ".join(qc["reasons"]), f"{row.id}/{result_folder.REPORT}"
    return CaseSummary(row.id, CaseStatus.DONE, qc["verdict"], message=message, report=report, **figures)


def write_summary(manifest: Manifest, output: CohortFolder, *, check_files: bool = False) -> list[CaseSummary]:
    """Write the table and the page for all rows of the manifest, and return the cases, worst first."""
    written, summarise = None, partial(summarise_case, output=output, check_files=check_files)
    # Another shard may finish a case, and write its summary, between this one's reading and writing.
    while (cases := _worst_first(list(map(summarise, manifest.rows)))) != written:
        measured = [name for name in _FIGURES if any(getattr(case, name) is not None for case in cases)]
        columns = ["id", "status", "verdict", *measured, "message", "report"]
        write_csv(output.path / SUMMARY_TABLE, columns, map(attrgetter(*columns), cases))
        titles = {name: title for name in measured if (title := _FIGURES[name])}
        values = {"cases": cases, "titles": titles, "counts": describe_counts(cases), "quote": quote}
        write_page(output.path / INDEX_PAGE, "cohort.html", wording=wording, **values)
        written = cases
    return cases


def describe_counts(cases: list[CaseSummary]) -> str:
    """Count the `cases` by outcome, as in "1 refused, 2 ok"."""
    return ", ".join(f"{count} {outcome}" for outcome, count in Counter(case.outcome for case in cases).items())


def _worst_first(cases: list[CaseSummary]) -> list[CaseSummary]:
    """Sort by outcome, then by the first that every result has of landmark error, Dice and error bound."""
    done = [case for case in cases if case.verdict]
    shared = (name for name in _RANKED_BY if all(getattr(case, name) is not None for case in done))
    name = next(shared, "mean_error_bound_mm")

    def rank(case: CaseSummary) -> tuple[int, float]:
        value = getattr(case, name)
        return _WORST_FIRST.index(case.outcome), -math.inf if value is None else _RANKED_BY[name] * value

    return sorted(cases, key=rank)
