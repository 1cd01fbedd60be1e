"""The change of a field that guide points call for: a Gaussian process over its error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import occupied_box
from neuralreg.mending.arrays import blurred, box_around, centres, fade, lengths, ramp, sample, spread, thinned
from neuralreg.mending.bridge import bridged
from neuralreg.mending.evidence import BOUND_PER_DEVIATION, Evidence
from neuralreg.mending.field import Field

STRIDE = 2
"""The process is evaluated at every second voxel of the field."""
_NEAR_VOXELS = 8
"""How far an ordinary error reaches."""
_PATTERN_EXTENTS, _ODD_EXTENTS = 0.5, 0.14
_SUSPECT_BOUNDS = 0.4, 1.5
"""A guide casts doubt on its surroundings from the first of these multiples of the usual bound, fully at the second."""
_SUSPECT_EXTENTS = 0.3
_SUSPECT_DEVIATION = 0.7
"""A further error where the guides cast doubt, in usual bounds."""
_ODD_DEVIATION = 0.5
"""The error of the bridge, as a share of its distance from the field."""
_BUMP_PER_PULL = 1.5
"""A Gaussian this many times as wide as it is high leaves 60% of a cell's volume."""
_NEGLIGIBLE_CLICKS = 0.6, 1.8
_RESTORING_SHARE = 0.6


@dataclass(frozen=True)
class Certainty:
    """What guides add to the knowledge of a field, on a coarse grid. Both arrays are shares from 0 to 1."""

    grid: Grid
    explained: np.ndarray
    """Of the error's variance."""
    replaced: np.ndarray
    """How far the field was given up for the bridge."""


class Pull:
    """Moves a field towards guides at `points_mm` (n, 3), where it should be `wanted_mm`.

    Its error is the sum of a share of the bridge's pattern, the bridge's own error, an error as large as the bound
    says, an offset of the whole, and a bump at each guide that none of these explains.
    """

    def __init__(self, field: Field, evidence: Evidence, points_mm: np.ndarray, wanted_mm: np.ndarray) -> None:
        self._field, self._evidence, self._points_mm = field, evidence, points_mm
        self._grid = grid = thinned(field.grid, STRIDE)
        values, bound_mm = field.values[::STRIDE, ::STRIDE, ::STRIDE], evidence.bound_on(grid)
        self._lung = ramp(blurred(evidence.air_on(grid), 0.6), 0.3, 0.7) * np.isfinite(bound_mm)
        self._before_mm = field.at(points_mm)
        self._usual_mm, self._pulls_mm = float(np.nanmedian(bound_mm)), wanted_mm - self._before_mm
        cells_per_extent = evidence.scale.extent_mm / (STRIDE * field.cell_mm)
        suspect = self._suspect()
        self._bridge, self._odd = bridged(values, bound_mm, self._lung, suspect, cells_per_extent)
        self._odd = np.maximum(self._odd, suspect)
        self._deviation_mm = blurred(np.nan_to_num(bound_mm, nan=self._usual_mm), 1) / BOUND_PER_DEVIATION
        self._odd_mm = (
            _ODD_DEVIATION * blurred(self._odd * lengths(self._bridge - values), 1)
            + _SUSPECT_DEVIATION * self._usual_mm * suspect**2
        )
        self._pattern_mm = self._at(self._odd)[:, None] * (self._at(self._bridge) - self._before_mm)
        self._share = np.zeros_like(self._odd)
        self._bump_mm, self._bump_width_mm = np.zeros(len(points_mm)), np.ones(len(points_mm))

    def apply(self) -> None:
        """Change the field."""
        field, click_mm = self._field, self._evidence.click_mm
        weights, kernels = self._solve(), self._kernels(on_grid=True)
        share, smooth_mm = np.zeros(self._grid.shape, np.float32), np.zeros((*self._grid.shape, 3), np.float32)
        for number, weight in enumerate(weights.astype(np.float32)):
            pattern, plain = kernels(number)
            share += pattern * np.float32(self._pattern_mm[number] @ weight)
            smooth_mm += plain[..., None] * weight
        self._share = share = share.clip(0, 2) * self._odd
        values = field.values[::STRIDE, ::STRIDE, ::STRIDE]
        size = lengths(share[..., None] * (self._bridge - values)) + lengths(smooth_mm)
        gate = ramp(size / click_mm, *_NEGLIGIBLE_CLICKS)
        if (coarse := occupied_box(gate, 1)) is None:
            return
        box = tuple(
            slice(STRIDE * each.start, min(STRIDE * each.stop, n))
            for each, n in zip(coarse, field.grid.shape, strict=True)
        )
        # The field must stay 0 at its rim, and reach that without folding.
        gate *= fade(gate.shape, 2)
        share, smooth_mm = share * gate, smooth_mm * gate[..., None]
        towards_mm = spread(share[..., None] * self._bridge + smooth_mm, STRIDE, box)
        change_mm = towards_mm - spread(share, STRIDE, box)[..., None] * field.values[box]
        field.values[box] += change_mm * (fade(field.grid.shape, 1)[box])[..., None]

    def certainty(self, counted: np.ndarray) -> Certainty:
        """After `apply`. Only the guides at which `counted` (n,) is true add to it."""
        evidence, shared = self._evidence, self._evidence.shared_error
        nearest = np.zeros(self._grid.shape, np.float32)
        for number in np.flatnonzero(counted).tolist():
            nearest = np.maximum(nearest, self._on_grid(number, self._near_mm / 2**0.5))
        count = int(counted.sum())
        noise = 1 - shared + (BOUND_PER_DEVIATION * evidence.click_mm / self._usual_mm) ** 2
        offset = count * shared**2 / (count * shared + noise)
        return Certainty(self._grid, offset + (1 - offset) * nearest, self._share.clip(0, 1))

    def restores(self) -> np.ndarray:
        """Whether each guide sides with the motion around it, against a field that had strayed from that."""
        to_bridge_mm = self._at(self._bridge) - self._before_mm
        return lengths(self._pulls_mm - to_bridge_mm) < _RESTORING_SHARE * lengths(self._pulls_mm)

    @property
    def _near_mm(self) -> float:
        return _NEAR_VOXELS * self._evidence.scale.resolution_mm

    def _suspect(self) -> np.ndarray:
        """[k, j, i], from 0 to 1: around the guides that pull far, in the shape of their cloud, such as a sheet."""
        strengths = ramp(lengths(self._pulls_mm) / self._usual_mm, *_SUSPECT_BOUNDS)
        suspect, scale = np.zeros(self._grid.shape, np.float32), self._evidence.scale
        if not strengths.any():
            return suspect
        cloud = np.cov(self._points_mm.T, aweights=strengths + 1e-6, bias=True)
        variances, axes = np.linalg.eigh(cloud)
        widths_mm = np.sqrt(variances.clip(0) + (3 * scale.resolution_mm) ** 2).clip(
            None, _SUSPECT_EXTENTS * scale.extent_mm
        )
        whitening = (axes / widths_mm).astype(np.float32)
        places = centres(self._grid) @ whitening
        for place, strength in zip((self._points_mm @ whitening).astype(np.float32), strengths, strict=True):
            suspect = np.maximum(suspect, strength * np.exp(-0.5 * lengths(places - place).clip(None, 6) ** 2))
        return (1.3 * suspect).clip(None, 1)

    def _solve(self) -> np.ndarray:
        """The weights (n, 3) of the kernels. A guide that the others and the bound do not explain gets a bump."""
        count, least_width_mm = len(self._points_mm), 2 * STRIDE * self._field.cell_mm
        for attempt in range(4):
            kernels = self._kernels(on_grid=False)
            pattern, plain = (np.array(each) for each in zip(*map(kernels, range(count)), strict=True))
            system = np.einsum("ji,ia,jb->iajb", pattern, self._pattern_mm, self._pattern_mm).reshape(3 * count, -1)
            system += np.kron(plain.T + self._evidence.click_mm**2 * np.eye(count), np.eye(3))
            inverse = np.linalg.inv(system)
            weights = (inverse @ self._pulls_mm.ravel()).reshape(count, 3)
            if attempt < 3:
                # Each guide against what the others predict for it (Rasmussen and Williams 2006, Eq. 5.12).
                variances = 1 / np.diag(inverse).reshape(count, 3).mean(1)
                surprise_mm = lengths(weights) * variances
                excess = (surprise_mm**2 / 3 - 2 * (variances - self._bump_mm**2)).clip(0)
                # The worst first, since a wrong guide makes its neighbours look wrong.
                self._bump_mm = np.sqrt(excess * (attempt > 0 or excess > excess.max() / 2))
                self._bump_width_mm = np.maximum(_BUMP_PER_PULL * surprise_mm, least_width_mm)
        return weights

    def _kernels(self, *, on_grid: bool) -> Callable[[int], tuple[np.ndarray, np.ndarray]]:
        """A function of a guide's number: the covariance of the pattern's share, and of the rest, with that guide."""
        shared, extent_mm = self._evidence.shared_error, self._evidence.scale.extent_mm
        maps = self._deviation_mm, self._odd_mm, self._lung
        own = [self._at(each) for each in maps]
        deviation_mm, odd_mm, lung = maps if on_grid else own
        gaussian = self._on_grid if on_grid else self._at_guides

        def with_guide(number: int) -> tuple[np.ndarray, np.ndarray]:
            alike = lung * own[2][number] + (1 - lung) * (1 - own[2][number])
            plain = gaussian(number, self._near_mm) * deviation_mm * ((1 - shared) * own[0][number])
            plain += gaussian(number, _ODD_EXTENTS * extent_mm) * odd_mm * own[1][number]
            plain *= alike
            if shared:
                plain += gaussian(number, 2 * extent_mm) * (shared * (self._usual_mm / BOUND_PER_DEVIATION) ** 2)
            if self._bump_mm[number]:
                plain += gaussian(number, self._bump_width_mm[number]) * self._bump_mm[number] ** 2
            return gaussian(number, _PATTERN_EXTENTS * extent_mm) * alike, plain

        return with_guide

    def _at(self, values: np.ndarray) -> np.ndarray:
        return sample(values, self._grid, self._points_mm)

    def _at_guides(self, number: int, width_mm: float) -> np.ndarray:
        return np.exp(-0.5 * (lengths(self._points_mm - self._points_mm[number]) / width_mm) ** 2)

    def _on_grid(self, number: int, width_mm: float) -> np.ndarray:
        grid, index = self._grid, self._grid.to_index(self._points_mm[number])
        steps = (
            (np.arange(n) - at) * mm / width_mm for n, at, mm in zip(grid.size, index, grid.spacing_mm, strict=True)
        )
        i, j, k = (np.exp(-0.5 * np.minimum(each**2, 40)).astype(np.float32) for each in steps)
        return k[:, None, None] * (j[:, None] * i)


def hold(field: Field, points_mm: np.ndarray, wanted_mm: np.ndarray, tolerance_mm: float) -> None:
    """Bring the field back to within the tolerance at each guide, by bumps that are as narrow as is safe."""
    for _ in range(3):
        for point_mm, own_mm in zip(points_mm, wanted_mm, strict=True):
            pull_mm = own_mm - field.at(point_mm)
            if (distance_mm := float(lengths(pull_mm))) <= tolerance_mm:
                continue
            pull_mm *= 1 - 0.85 * tolerance_mm / distance_mm
            width_mm = max(_BUMP_PER_PULL * float(lengths(pull_mm)), 2 * field.cell_mm)
            if box := box_around(point_mm[None], field.grid, 3.5 * width_mm):
                bump = np.exp(-0.5 * (lengths(centres(field.grid.part(box)) - point_mm) / width_mm) ** 2)
                field.values[box] += (bump * fade(bump.shape, 2))[..., None] * pull_mm


def crossing(points_mm: np.ndarray, wanted_mm: np.ndarray, pulls_mm: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Which guides to leave out, so that no two of the others swap places or tear the tissue between them."""
    before = points_mm[:, None] - points_mm
    after = before + wanted_mm[:, None] - wanted_mm
    apart_mm, slack_mm = lengths(before), 3 * evidence.tolerance_mm
    along_mm = (before * after).sum(-1) / (apart_mm + 1e-9)
    clash = (lengths(after - before) > slack_mm) & ((along_mm < 0.1 * apart_mm) | (lengths(after) > 4 * apart_mm))
    left_out = lengths(pulls_mm) > evidence.scale.extent_mm / 3
    while (counts := (clash & ~left_out & ~left_out[:, None]).sum(1)).any():
        left_out[np.lexsort((lengths(pulls_mm), counts))[-1]] = True
    return left_out
