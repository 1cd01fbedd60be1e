"""The second paper's Tables 1 and 2, on RESECT and on BITE's group 2."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import numpy as np

from neuralreg.research.evaluation import published
from neuralreg.research.evaluation.finding import FilePattern
from neuralreg.research.evaluation.study import Study
from neuralreg.research.evaluation.tables import CASES_TABLE, Cell, Evaluation, Table
from neuralreg.settings import BrainShiftSettings
from neuralreg.workflows.brain_shift import correct_brain_shift

SEEN_RESECT_CASES = frozenset({1, 3, 4, 5, 6, 8, 12, 13, 14, 15, 16, 18, 25, 26, 27})
"""The cases whose sweeps, without MR or landmarks, were templates in the training of the shipped weights."""

_OWN_HEADER = ("Before (mm)", "After (mm)", "SD (after)", "Largest (after)")
_BITE_FILES = {
    "mr": FilePattern("NN_mr_tal.mnc", r"(\d+)_mr_tal\.mnc"),
    "us": FilePattern("NNa_us_tal.mnc", r"(\d+)[a-z]?_us_tal\.mnc"),
    "landmarks": FilePattern("NN_all.tag", r"(\d+)_all\.tag"),
}


class Contrast(StrEnum):
    FLAIR = "flair"
    T1 = "t1"


@dataclass(frozen=True)
class _CaseErrors:
    figures: tuple[float, ...]
    """Our figures in the order of `_OWN_HEADER`, and then the published ones."""
    verdict: str


def evaluate_resect(
    study: Study, settings: BrainShiftSettings, weights: Path | None = None, contrast: Contrast = Contrast.FLAIR
) -> Evaluation:
    """Measure the landmark errors on RESECT and write its table. `weights` replace the shipped ones."""
    files = {
        "mr": FilePattern(f"CaseN-{contrast.upper()}.nii.gz", rf"case(\d+)-{contrast}\.nii(\.gz)?"),
        "us": FilePattern("CaseN-US-before.nii.gz", r"case(\d+)-us-before\.nii(\.gz)?"),
        "landmarks": FilePattern("CaseN-MRI-beforeUS.tag", r"case(\d+)-mri-beforeus\.tag"),
    }
    cases = _measure(study, files, published.RESECT, settings, weights)
    rows = [
        (*row, None if weights else "yes" if number in SEEN_RESECT_CASES else "no")
        for number, row in zip(cases, _case_rows(cases), strict=True)
    ]
    summary = _summary_rows(cases)
    notes = [f"The MR is the {contrast.upper()}; the landmarks were placed on the FLAIR. Case 11 has none."]
    if weights is None:
        if unseen := {number: case for number, case in cases.items() if number not in SEEN_RESECT_CASES}:
            summary.append(_across("Mean, not seen", np.mean, unseen))
        notes.append(
            "Seen: the shipped weights were trained on the look of this sweep, but not on its MR or landmarks."
        )
    notes.append("Cases 2, 23 and 24 were measured while neuralreg was developed, so they are no independent test.")
    notes.append("The paper trained and tested on these same 22 patients. L1 and L2 are its two sets of losses.")
    header = "Case", *_OWN_HEADER, "Published (before)", "Published (L1)", "Published (L2)", "Verdict", "Seen"
    table = Table(CASES_TABLE, header, [*rows, *((*row, None) for row in summary)])
    return study.write_tables("RESECT: landmark errors", [table], notes + _notes(1, settings, weights))


def evaluate_bite(study: Study, settings: BrainShiftSettings, weights: Path | None = None) -> Evaluation:
    """Measure the landmark errors on BITE and write its table."""
    cases = _measure(study, _BITE_FILES, published.BITE, settings, weights)
    header = "Case", *_OWN_HEADER, "Published (before)", "Published (after)", "Verdict"
    table = Table(CASES_TABLE, header, _case_rows(cases) + _summary_rows(cases))
    notes = [
        "Cases are matched to the paper's by number: compare the two errors before to see that they are the same.",
        "Each .tag row is read as the MR point and then the ultrasound point.",
    ]
    return study.write_tables("BITE group 2: landmark errors", [table], notes + _notes(2, settings, weights))


def _measure(
    study: Study,
    names: Mapping[str, FilePattern],
    in_paper: Mapping[int, tuple[float, ...]],
    settings: BrainShiftSettings,
    weights: Path | None,
) -> dict[int, _CaseErrors]:
    def measure_case(number: int, files: dict[str, Path]) -> _CaseErrors:
        result = correct_brain_shift(
            files["mr"], files["us"], landmarks=files["landmarks"], weights=weights, settings=settings
        )
        study.record(number, result)
        errors = result.record["landmarks"]
        assert errors
        own = errors["mean_before_mm"], errors["mean_after_mm"], errors["sd_after_mm"], errors["max_after_mm"]
        return _CaseErrors((*own, *in_paper[number]), result.verdict)

    return study.measure(names, in_paper, measure_case)


def _case_rows(cases: Mapping[int, _CaseErrors]) -> list[tuple[Cell, ...]]:
    return [(str(number), *case.figures, case.verdict) for number, case in cases.items()]


def _summary_rows(cases: Mapping[int, _CaseErrors]) -> list[tuple[Cell, ...]]:
    spread = [_across("SD", lambda values: np.std(values, ddof=1), cases)] if len(cases) > 1 else []
    return [_across("Mean", np.mean, cases), *spread]


def _across(name: str, statistic: Callable[[np.ndarray], float], cases: Mapping[int, _CaseErrors]) -> tuple[Cell, ...]:
    columns = np.transpose([case.figures for case in cases.values()])
    return name, *(float(statistic(column)) for column in columns), None


def _notes(table_number: int, settings: BrainShiftSettings, weights: Path | None) -> list[str]:
    return [
        "Every case that ran counts, whatever its verdict. The last rows are taken across those cases in every column.",
        f"{'Own' if weights else 'Shipped'} weights; seed {settings.seed}.",
        f'Published figures are from Table {table_number} of "{published.GAN_PAPER}".',
    ]
