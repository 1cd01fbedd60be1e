"""The runs by which `trust.py` judges the error bound and the verdict: real pairs, as they are and made hard."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from faults import FAULTS
from known_answers import Case, known_warp, voxels_of
from pair_list import Pair

from neuralreg.research.simulation.random_source import RandomSource

WARPED_FAULTS = 5
"""How many faults each scan without landmarks gets, beside none."""


@dataclass(frozen=True)
class Run:
    pair: Pair
    fault: str = "none"
    is_warped: bool = False
    """The pair's fixed scan is registered to a known warp of itself, since the pair has no landmarks."""
    stranger: Pair | None = None
    """Lends its moving scan, so that there is no true answer."""

    @property
    def name(self):
        return f"{self.pair.name}{' warped' * self.is_warped} {self.fault}"

    @property
    def patient(self):
        return self.pair.entry.get("patient", self.pair.name)

    def case(self, seed):
        random = RandomSource(seed, zlib.crc32(self.name.encode()))
        files = self.pair.files["fixed"], (self.stranger or self.pair).files["moving"]
        fixed, moving = (sitk.ReadImage(each, sitk.sitkFloat32) for each in files)
        if self.stranger:
            return Case(fixed, moving, {})
        if self.is_warped:
            case, _ = known_warp(fixed, moving if self.pair.entry.get("aligned") else fixed, random)
            case = case.with_both(lambda image: _with_own_noise(voxels_of(image), random))
        else:
            case = Case(fixed, moving, self.pair.landmarks)
        # A chest is registered whole when it is clean, and with a quarter of its faults.
        if not self.is_warped and (self.pair.kind != "lung" or (self.fault != "none" and random.chance(0.75))):
            masks = {role: sitk.ReadImage(path) for role, path in self.pair.files.items() if role.endswith("mask")}
            case = replace(case, masks=masks)
        return case if "fault" in self.pair.entry else FAULTS[self.fault](case, random)


def runs_of(pairs):
    """An entry of `pairs.json` may name its `patient`, a `fault` that it already has, or say that it is `aligned`."""
    runs, warped_kinds, faults = [], [], list(FAULTS)[1:]
    for pair in pairs:
        if "fault" in pair.entry:
            runs.append(Run(pair, pair.entry["fault"]))
        elif pair.landmarks:
            others = [each for each in pairs if each.kind == pair.kind and Run(each).patient != Run(pair).patient]
            own = [each for each in pairs if "fault" not in each.entry and Run(each).patient == Run(pair).patient]
            shared_out = faults[[each.name for each in own].index(pair.name) :: len(own)]
            runs += [Run(pair, fault) for fault in ["none", *shared_out]]
            runs += [Run(pair, "stranger", stranger=each) for each in others[:1]]
        else:
            runs += [Run(pair)] * bool(pair.labels)
            if pair.kind not in warped_kinds:
                first = WARPED_FAULTS * len(warped_kinds)
                own = [faults[(first + each) % len(faults)] for each in range(WARPED_FAULTS)]
                runs += [Run(pair, fault, is_warped=True) for fault in ["none", *own]]
                warped_kinds.append(pair.kind)
    return runs


def _with_own_noise(voxels, random):
    return voxels + (voxels > voxels.min()) * 0.04 * np.std(voxels) * random.noise(*voxels.shape).numpy()
