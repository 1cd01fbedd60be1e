"""Matching patches of one scan in another, under many linear maps at once.

Each patch has a gain and an offset of its own, so the scans may differ in modality and shading. That alone drifts
where layers of tissue are bright in one scan and dark in the other, so the patches' mutual information counts too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from neuralreg.fields.linear import freedom
from neuralreg.fields.linear.information import mutual_information
from neuralreg.fields.volume import Volume

_SAMPLES = 16
_PATCH_BLURS = 2.0
"""A patch's deviation, in units of the blur."""
_NOISE_FLOOR = 0.03
_CHANCE = 0.15
"""About the squared correlation of two unrelated patches."""
_MOMENTUM = 0.5
_SHARED_SLOPE = 0.6
"""About the share of one scan's edges that the other has too. Only those curve the mutual information."""


class Seen(NamedTuple):
    """A scan at one blur."""

    image: Volume
    usable: Volume


@dataclass(frozen=True)
class Patches:
    """Maps are (map, 4, 4) float64 tensors on the CPU, from this scan's points to the other's."""

    other: Seen
    frame: Tensor
    """4 × 4, from coordinates in which the patches lie within about 1 of 0, to mm."""
    points: Tensor
    """(4, sample × patch), in those coordinates."""
    values: Tensor
    """(sample, patch)"""
    usable: Tensor
    slopes: Tensor
    """(sample × patch, 12): how each value answers each of the `freedom.changes`."""
    curvatures: Tensor
    """(2 × patch, 144): each patch's Gauss-Newton matrix for correlation, and then each one's for information."""
    blur: float
    """In those coordinates."""
    bins: int
    """Of each scan, for mutual information."""

    @classmethod
    def of(
        cls,
        own: Seen,
        other: Seen,
        region_mm: Tensor,
        blur_mm: float,
        count: int,
        bins: int,
        generator: torch.Generator,
    ) -> "Patches":
        """Draw `count` patches around the points `region_mm` (n, 3)."""
        device, centre_mm = region_mm.device, region_mm.mean(0)
        radius_mm = float((region_mm - centre_mm).square().sum(1).mean().sqrt())
        centres_mm = region_mm[torch.randint(len(region_mm), (count,), generator=generator).to(device)]
        scatter = torch.randn(_SAMPLES + 1, count, 3, generator=generator).to(device) * blur_mm
        points_mm = centres_mm + scatter[0] + _PATCH_BLURS * scatter[1:]
        axes_mm = 0.5 * blur_mm * torch.eye(3, device=device)[:, None, None]
        ahead, behind = (own.image.sample(points_mm + sign * axes_mm)[0] for sign in (1, -1))
        gradients = (ahead - behind).movedim(0, -1) * (radius_mm / blur_mm)
        points = torch.nn.functional.pad((points_mm - centre_mm) / radius_mm, (0, 1), value=1)
        slopes = (gradients[..., None] * points[..., None, :]).flatten(-2) @ freedom.changes().to(points).T
        values, usable = own.image.sample(points_mm)[0], own.usable.sample_nearest(points_mm)[0]

        shape, gain = _normalised(values, usable)
        own_slopes = _centred(slopes.movedim(-1, 0), usable) * gain
        own_slopes = (own_slopes - shape * (own_slopes * shape).sum(-2, keepdim=True)).permute(2, 0, 1)
        frame = torch.eye(4, dtype=torch.float64)
        frame[:3, :3], frame[:3, 3] = radius_mm * frame[:3, :3], centre_mm.cpu()
        curvatures = torch.cat([(each @ each.mT).flatten(1) for each in (own_slopes, slopes.permute(1, 2, 0))])
        flat = points.flatten(0, 1).T.contiguous()
        return cls(other, frame, flat, values, usable, slopes.flatten(0, 1), curvatures, blur_mm / radius_mm, bins)

    def improved(self, maps: Tensor, changes: int, steps: int, restraint: float = 0) -> tuple[Tensor, Tensor]:
        """For each map, the best on its `path`, and the score of that."""
        visited, scores = map(torch.stack, zip(*self.path(maps, changes, steps, restraint), strict=True))
        best_scores, best = scores.max(0)
        return visited[best, torch.arange(len(maps))], best_scores

    def scores(self, maps: Tensor) -> Tensor:
        """From 0 to 1, by how far the patches correlate, the scans agree on which tissue is which, and they overlap."""
        return self._compared(maps @ self.frame, 1)[0]

    def path(
        self, maps: Tensor, changes: int, steps: int, restraint: float, local_weight: float = 1
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """The maps and their scores, at first and after each Gauss-Newton step in so many `freedom.changes`.

        `restraint` holds stretch and shear back, and size a little, as a share of the images' own hold on them.
        `local_weight` is how much correlation pulls, beside mutual information.
        """
        maps, step = maps @ self.frame, torch.zeros(len(maps), changes, dtype=torch.float64)
        held, to_frame = restraint * torch.tensor([0] * 6 + [0.1] + [1] * 5).to(step)[:changes], self.frame.inverse()
        for done in range(steps + 1):
            scores, pulls, weights = self._compared(maps, local_weight)
            yield maps @ to_frame, scores
            if done == steps:
                return
            pull = (pulls @ self.slopes).cpu().double()[:, :changes]
            curvature = (weights @ self.curvatures).cpu().double().view(-1, 12, 12)[:, :changes, :changes]
            hold = curvature.diagonal(dim1=1, dim2=2)[:, :3].mean(1, keepdim=True) + 1e-9
            if changes > freedom.RIGID:
                pull += hold * held * freedom.distortion(maps / self.frame[0, 0])[:, :changes]
            step = _MOMENTUM * step - torch.linalg.solve(curvature + torch.diag_embed(hold * (held + 0.01)), pull)
            step *= (2 * self.blur / step.norm(dim=1, keepdim=True)).clamp(max=1)
            maps = freedom.changed(maps, step)

    def _compared(self, maps: Tensor, local_weight: float) -> tuple[Tensor, Tensor, Tensor]:
        """The scores, their logarithms' slopes by each value (map, sample × patch), and weights of the `curvatures`."""
        found, usable = self._looked_up(maps)
        (own, gain), (other, _) = _normalised(self.values, usable), _normalised(found, usable)
        correlation, power = (own * other).sum(-2, keepdim=True), own.square().sum(-2, keepdim=True)
        shares, squared = usable.mean(-2), correlation[:, 0].square()
        local = ((squared - _CHANCE * power[:, 0]) * shares.square()).sum(-1) / (self.usable.mean(0).sum() + 1e-6)
        information = mutual_information(self.values.flatten(), found.flatten(1), usable.flatten(1), self.bins)

        weight = 2 * local_weight / ((squared * shares).sum(1, keepdim=True) + 1)
        pulls = ((other * power - correlation * own) * (correlation * gain * weight[:, None])).flatten(1)
        weights = weight * squared * shares, _SHARED_SLOPE * information.steepness.view_as(found).mean(-2)
        scores = (local.clamp(min=0) * information.share.clamp(min=0)).sqrt().cpu()
        return scores, pulls.add_(information.slopes), torch.cat(weights, 1)

    def _looked_up(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The other scan's values (map, sample, patch), and where both scans are usable."""
        points_mm = (maps[:, :3].to(self.points) @ self.points).transpose(0, 1).flatten(1).T
        shape = len(maps), *self.values.shape
        found, usable = self.other.image.sample(points_mm), self.other.usable.sample_nearest(points_mm)
        return found.view(shape), usable.view(shape) * self.usable


def _centred(values: Tensor, usable: Tensor) -> Tensor:
    return (values - (values * usable).sum(-2, keepdim=True) / (usable.sum(-2, keepdim=True) + 1e-6)) * usable


def _normalised(values: Tensor, usable: Tensor) -> tuple[Tensor, Tensor]:
    """Patches (..., sample, patch) of mean 0 and length 1, or shorter if flat, and the factor that made them so."""
    centred = _centred(values, usable)
    gain = (centred.square().sum(-2, keepdim=True) + _SAMPLES * _NOISE_FLOOR**2).rsqrt()
    return centred * gain, gain
