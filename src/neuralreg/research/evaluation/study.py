"""Running each case of a data set, whichever set it is."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from neuralreg.errors import InputError, shareable
from neuralreg.research.evaluation import tables
from neuralreg.research.evaluation.finding import FilePattern, find_cases
from neuralreg.results import folder as result_folder
from neuralreg.results.destination import check_destination, check_outputs
from neuralreg.results.result import Result
from neuralreg.version import __version__


@dataclass
class Study:
    data_folder: Path
    output: Path
    overwrite: bool = False
    only_cases: Collection[int] = ()
    on_message: Callable[[str], None] = print
    _left_out: dict[int, str] = field(default_factory=dict, init=False)
    _reports: dict[str, str] = field(default_factory=dict, init=False)
    _coverage: list[str] = field(default_factory=list, init=False)

    def measure[Measured](
        self,
        names: Mapping[str, FilePattern],
        numbers: Collection[int],
        measure_case: Callable[[int, dict[str, Path]], Measured],
    ) -> dict[int, Measured]:
        """Call `measure_case` with the number and files of each case found. A refused one does not stop the rest."""
        cases = find_cases(self.data_folder.absolute(), names, numbers)
        if absent := set(self.only_cases) - cases.keys():
            raise InputError(f"--case: {min(absent)} was not found; choose from {', '.join(map(str, cases))}")
        cases = {number: files for number, files in cases.items() if not self.only_cases or number in self.only_cases}
        check_outputs(self.output, tables.FILES, tables.earlier_files(self.output), overwrite=self.overwrite)
        for number in cases:
            check_destination(self.output / _folder_name(number), overwrite=self.overwrite, landmarks=True)
        measured = {}
        for number, files in cases.items():
            try:
                measured[number] = measure_case(number, files.one_of_each())
            except InputError as error:
                self._left_out[number] = shareable(str(error), chain(*files.found.values()))
                self.on_message(f"Case {number} is left out: {error}")
        if not measured:
            raise InputError(f"data set {self.data_folder}: no case could be run; correct what is named above")
        if len(measured) < len(numbers):
            self._coverage = [
                f"Only {len(measured)} of the paper's {len(numbers)} cases were run, so the means here cannot be "
                "compared with its overall figures."
            ]
        return measured

    def record(self, number: int, result: Result, *, keep: bool = True) -> None:
        """Announce the `result` of case `number`, and with `keep` save its folder."""
        assert result.landmark_errors  # every case of a study has them
        mean_mm = result.landmark_errors.after_mm.mean()
        self.on_message(f"Case {number}, seed {result.record['seed']}: {mean_mm:.2f} mm, {result.verdict}")
        if keep:
            result.labelled(f"Case {number}").save(self.output / _folder_name(number), self.overwrite)
            self._reports[str(number)] = f"{_folder_name(number)}/{result_folder.REPORT}"

    def write_tables(self, title: str, made: list[tables.Table], notes: list[str]) -> tables.Evaluation:
        notes = [*self._coverage, *notes, f"Made with neuralreg {__version__}."]
        evaluation = tables.Evaluation(title, made, notes, self._left_out, self._reports)
        evaluation.write(self.output)
        return evaluation


def _folder_name(number: int) -> str:
    return f"case-{number:02}"
