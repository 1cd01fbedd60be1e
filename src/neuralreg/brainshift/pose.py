"""The rigid pose at which a sweep's features best match an MR's."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool3d, pad

from neuralreg.fields.poses import PoseFrame, gradient_ascent
from neuralreg.fields.volume import Volume
from neuralreg.runtime.progress import Reporter

_TURN_RAD = 0.17
_CANDIDATES = 10
_PEAK_COMPONENTS = 12
_DISTINCT_MM = 6.0
"""Two poses are different answers when they put the sweep this far apart on average."""


@dataclass(frozen=True)
class Pose:
    us_to_mr: np.ndarray
    lead: float
    """The best pose's score divided by that of the best clearly different pose."""


class PoseMatcher:
    """Scores poses between two feature volumes, which are 0 outside their masks and share axes and voxel size."""

    def __init__(self, us: Volume, mr: Volume, generator: torch.Generator) -> None:
        self._us_mask, self._mr_mask = (each.holding(each.values.any(0, keepdim=True).float()) for each in (us, mr))
        # Without their means, features score 0 where they do not match, whatever the overlap.
        self._us, self._mr = _centred(us, self._us_mask), _centred(mr, self._mr_mask)
        self._points = self._us_mask.points_where_set()
        self._voxel_axes = us.values.new_tensor(us.grid.index_to_world[:3, :3].T)
        self._frame = PoseFrame(self._points.mean(0), float(self._points.std(0).norm()))
        self._generator = generator

    def search(self, report: Reporter, *, thorough: bool) -> Pose:
        """Find the best pose over every shift that keeps the sweep's grid inside the MR's."""
        poses = gradient_ascent(lambda each: self._scores(each, 1024), self._peaks(thorough, report), 25, 0.04, report)
        scores = self._scores(poses, 8192)
        best = scores.argmax()
        places = self._frame.apply(poses, self._points[:: len(self._points) // 256 + 1])
        rivals = scores[(places - places[best]).norm(dim=-1).mean(1) > _DISTINCT_MM]
        lead = scores[best] / torch.cat([rivals, scores[best, None] / 10]).max().clamp(min=1e-9)
        return Pose(self._frame.matrix(poses[best]), float(lead))

    def refine(self, report: Reporter) -> np.ndarray:
        """Find the best pose near the identity, as a 4 × 4 matrix."""
        pose = gradient_ascent(lambda each: self._scores(each, 4096), self._points.new_zeros(1, 6), 30, 0.015, report)
        return self._frame.matrix(pose[0])

    def _scores(self, poses: Tensor, count: int) -> Tensor:
        chosen = torch.randint(len(self._points), (count,), generator=self._generator).to(poses.device)
        # At voxel centres, interpolation would favour the poses that put one lattice on the other.
        jitter = (torch.rand(count, 3, generator=self._generator) - 0.5).to(poses.device) @ self._voxel_axes
        points = self._points[chosen] + jitter
        mapped = self._frame.apply(poses, points)
        agreement = (self._mr.sample(mapped) * self._us.sample(points)[:, None]).sum(0).mean(1)
        return _per_overlap(agreement, self._mr_mask.sample_nearest(mapped)[0].mean(1))

    def _peaks(self, thorough: bool, report: Reporter) -> Tensor:
        """The most promising poses (pose, 6), from a masked correlation over all shifts at several rotations."""
        shape = [8 * ((length + 7) // 8) for length in self._mr.grid.shape]
        k, j, i = (whole - part + 1 for whole, part in zip(self._mr.grid.shape, self._us.grid.shape, strict=True))
        # The sweep's leading principal components find the same peaks with far fewer transforms.
        components = torch.linalg.eigh(self._us.values.flatten(1).cov()).eigenvectors[:, -_PEAK_COMPONENTS:].T
        us, mr = (each.holding(torch.tensordot(components, each.values, 1)) for each in (self._us, self._mr))
        mr_spectrum = torch.fft.rfftn(mr.values, shape)

        def correlation(products: Tensor) -> Tensor:
            return torch.fft.irfftn(products, shape)[:k, :j, :i] / len(self._points)

        overlap = correlation(
            torch.fft.rfftn(self._mr_mask.values[0], shape) * torch.fft.rfftn(self._us_mask.values[0], shape).conj()
        )
        lattice = torch.cartesian_prod(*[self._points.new_tensor([0, -1, 1])] * 3)
        turns = pad(1.4 * _TURN_RAD * lattice if thorough else _TURN_RAD * lattice[lattice.abs().sum(1) <= 1], [0, 3])
        maps = []
        for turn in turns:
            report(0)
            turned = us.sample(self._frame.apply(-turn[None], self._us.centres().view(-1, 3)))
            spectrum = torch.fft.rfftn(turned.view_as(us.values), shape)
            maps.append(_per_overlap(correlation((mr_spectrum * spectrum.conj()).sum(0)), overlap))
        scores, best_turn = torch.stack(maps).max(0)
        is_peak = scores == max_pool3d(scores[None], 3, 1, 1)[0]
        ranked = scores.where(is_peak, -torch.inf).flatten().topk(_CANDIDATES * (3 if thorough else 1)).indices
        poses = turns[best_turn.flatten()[ranked]]
        shifts = self._mr.centres()[:k, :j, :i].reshape(-1, 3)[ranked] - poses.new_tensor(self._us.grid.origin_mm)
        poses[:, 3:] = shifts / self._frame.radius_mm
        return poses


def _centred(features: Volume, mask: Volume) -> Volume:
    mean = features.values.sum((1, 2, 3), keepdim=True) / (mask.values.sum() + 1)
    return features.holding(((features.values - mean) * mask.values).contiguous())


def _per_overlap(agreement: Tensor, overlap: Tensor) -> Tensor:
    """Divide by the square root of the overlap, since agreement by chance grows at that rate."""
    return agreement / overlap.clamp(min=0.25).sqrt()
