"""The first paper's Tables 1 and 2, on DIR-Lab's 4DCT set."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import map_points
from neuralreg.io.volumes.dirlab import GEOMETRIES, read_dirlab_image
from neuralreg.research.evaluation import published
from neuralreg.research.evaluation.finding import FilePattern
from neuralreg.research.evaluation.study import Study
from neuralreg.research.evaluation.tables import CASES_TABLE, METHODS_TABLE, Cell, Evaluation, Table
from neuralreg.results.result import Result
from neuralreg.settings import Settings
from neuralreg.workflows.pair import register

FAILS_OVER_MM = 2.0

_FILES = {
    "fixed": FilePattern("caseN_T00_s.img", r"case(\d+)_T00.*\.img"),
    "moving": FilePattern("caseN_T50_s.img", r"case(\d+)_T50.*\.img"),
    "fixed_landmarks": FilePattern("CaseN_300_T00_xyz.txt", r"case(\d+)_[a-z]*300_T00_xyz\.txt"),
    "moving_landmarks": FilePattern("CaseN_300_T50_xyz.txt", r"case(\d+)_[a-z]*300_T50_xyz\.txt"),
}
_HEADER = (
    "Case",
    "Before (mm)",
    "Snapped (mm)",
    "SD (snapped)",
    "Unsnapped (mm)",
    "SD (unsnapped)",
    "Reverse (mm)",
    "Failures (%)",
    "Verdicts",
)


@dataclass(frozen=True)
class _SeedErrors:
    """One seed's errors at each landmark."""

    before_mm: np.ndarray
    snapped_mm: np.ndarray
    unsnapped_mm: np.ndarray
    reverse_mm: np.ndarray
    verdict: str

    @classmethod
    def of(cls, result: Result) -> "_SeedErrors":
        errors, grid = result.landmark_errors, Grid.of(result.moving)
        assert errors is not None
        snapped = grid.to_world(np.rint(grid.to_index(errors.mapped_mm))) - errors.moving_mm
        reverse = map_points(result.moving_to_fixed, errors.moving_mm) - errors.fixed_mm
        snapped_mm, reverse_mm = np.linalg.norm([snapped, reverse], axis=-1)
        return cls(errors.before_mm, snapped_mm, errors.after_mm, reverse_mm, result.verdict)


def evaluate_dirlab(study: Study, settings: Settings, seed_count: int = 1) -> Evaluation:
    """Measure the landmark errors on DIR-Lab and write its tables. Only the first seed's results are saved."""
    seeded = [replace(settings, seed=settings.seed + offset) for offset in range(seed_count)]

    def measure_case(number: int, files: dict[str, Path]) -> list[_SeedErrors]:
        images, runs = [read_dirlab_image(files[side], number) for side in ("fixed", "moving")], list[_SeedErrors]()
        for each in seeded:
            result = register(
                *images,
                fixed_landmarks=files["fixed_landmarks"],
                moving_landmarks=files["moving_landmarks"],
                landmark_space="voxel1",
                settings=each,
            )
            study.record(number, result, keep=not runs)
            runs.append(_SeedErrors.of(result))
        return runs

    cases = study.measure(_FILES, GEOMETRIES, measure_case)
    overall = _row("All", [run for runs in cases.values() for run in runs])
    _, _, snapped, snapped_sd, unsnapped, unsnapped_sd, _, failures, _ = overall
    methods: list[tuple[Cell, ...]] = [
        (f"neuralreg, {len(cases)} of {len(GEOMETRIES)} cases, snapped", snapped, snapped_sd, None),
        (f"neuralreg, {len(cases)} of {len(GEOMETRIES)} cases, unsnapped", unsnapped, unsnapped_sd, failures),
        *((f"Published: {method}", *figures) for method, figures in published.DIRLAB.items()),
    ]
    tables = [
        Table(CASES_TABLE, _HEADER, [*(_row(str(number), runs) for number, runs in cases.items()), overall]),
        Table(METHODS_TABLE, ("Method", "Mean (mm)", "SD (mm)", "Failures (%)"), methods),
    ]
    steps = f", {settings.steps} steps" if settings.steps else ""
    notes = [
        "Inhalation (T00) is fixed and exhalation (T50) moves. Means and SDs are over all landmarks and seeds.",
        "Snapped: each mapped point is first rounded to a voxel, as the landmarks are. This tends to lower the error.",
        "Reverse: from exhalation to inhalation through the inverse transform, unsnapped.",
        f"A failure is an unsnapped mean over {FAILS_OVER_MM:g} mm. Each seed counts once in each direction.",
        "The presets were chosen on cases 1, 2, 4, 5 and 10, so those are no independent test.",
        f"Preset {settings.preset}{steps}; seeds: {seed_count}, from {settings.seed}. The paper used 50.",
        f'Published figures are from Tables 1 and 2 of "{published.INR_PAPER}".',
    ]
    return study.write_tables("DIR-Lab 4DCT: landmark errors", tables, notes)


def _row(name: str, runs: list[_SeedErrors]) -> tuple[Cell, ...]:
    before, snapped, unsnapped, reverse = (
        np.concatenate([getattr(run, f"{kind}_mm") for run in runs])
        for kind in ("before", "snapped", "unsnapped", "reverse")
    )
    failed = [not errors.mean() <= FAILS_OVER_MM for run in runs for errors in (run.unsnapped_mm, run.reverse_mm)]
    figures = before.mean(), snapped.mean(), snapped.std(), unsnapped.mean(), unsnapped.std(), reverse.mean()
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(run.verdict for run in runs).items())
    return name, *map(float, figures), 100 * sum(failed) / len(failed), verdicts
