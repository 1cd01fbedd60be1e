"""Fitting a series' frames in turn, each from the networks of a neighbour that can be trusted."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from neuralreg.geometry.grid import Grid
from neuralreg.inr.pair import fit_from, fit_pair
from neuralreg.inr.recipes import recipe_for
from neuralreg.preparation.parts import PreparedPair
from neuralreg.quality.outcome import Outcome
from neuralreg.quality.verdict import Verdict
from neuralreg.runtime.progress import Reporter
from neuralreg.runtime.threads import same_on_any_cores
from neuralreg.settings import Settings


@dataclass(frozen=True)
class Neighbour:
    index: int
    warm_start: dict[str, np.ndarray]


class WarmStartChain:
    """One seed's fits on one side of the reference, each of which starts from the last good one."""

    def __init__(self, settings: Settings, reference_grid: Grid) -> None:
        self._settings, self._reference_grid = settings, reference_grid
        self.neighbour: Neighbour | None = None
        """The last frame whose fit was `ok` on its own evidence: what is carried along never steers."""

    def fit(self, index: int, pair: PreparedPair, report: Reporter) -> Outcome:
        """Try a short fit from the neighbour's networks. Unless that is `ok`, fit the frame as a single pair."""
        with same_on_any_cores() if recipe_for(self._settings).suits_one_thread else nullcontext():
            return self._fit(index, pair, report)

    def _fit(self, index: int, pair: PreparedPair, report: Reporter) -> Outcome:
        fitted = started_from = None
        if self.neighbour:
            fitted = fit_from(self.neighbour.warm_start, pair, self._settings, report.begin("Preparing", 0, 0.9))
            started_from, report = self.neighbour.index, report.begin("Preparing", 0.9, 1)
        if fitted is None or fitted.verdict is not Verdict.OK:
            fitted, started_from = fit_pair(pair, self._reference_grid, None, self._settings, report), None
        return replace(fitted, details={**fitted.details, "started_from_frame": started_from})

    def go_on_from(self, index: int, fitted: Outcome) -> None:
        if fitted.verdict is Verdict.OK and fitted.warm_start:
            self.neighbour = Neighbour(index, fitted.warm_start)


def chain_arrays(chains: Sequence[WarmStartChain]) -> dict[str, np.ndarray]:
    """Collect the chains' networks for saving, so that an interrupted series goes on exactly as it would have."""
    return {
        f"{seed}.{name}": np.asarray(value)
        for seed, chain in enumerate(chains)
        if (neighbour := chain.neighbour)
        for name, value in {**neighbour.warm_start, "index": neighbour.index}.items()
    }


def restore_chains(chains: Sequence[WarmStartChain], arrays: Mapping[str, np.ndarray]) -> None:
    for seed, chain in enumerate(chains):
        if own := {name.partition(".")[2]: value for name, value in arrays.items() if name.startswith(f"{seed}.")}:
            chain.neighbour = Neighbour(own.pop("index").item(), own)
