"""Where a search for the linear map begins."""

import itertools

import numpy as np
import torch
from torch import Tensor

_TURNS = 120
_SLIDES = (-1.6, -0.8, 0.8, 1.6)
"""In deviations of the larger region."""
_SIZES = (0.75, 1.33)


def upright_starts(own_mm: Tensor, other_mm: Tensor, *, may_scale: bool) -> Tensor:
    """Maps (map, 4, 4) that put one region's points (n, 3) all over a larger one's, without turning them."""
    shifts = _shifts(own_mm, other_mm)
    sizes = [1, *_SIZES] if may_scale else [1]
    return _placed(
        [(size * np.eye(3), shift) for size in sizes for shift in shifts[: None if size == 1 else 5]], own_mm
    )


def turned_starts(own_mm: Tensor, other_mm: Tensor) -> Tensor:
    """Centre on centre under every turn, and also slid along for a patient who lay prone or feet first."""
    shifts = _shifts(own_mm, other_mm)
    half_turns = [np.diag(signs) for signs in ((-1, -1, 1), (-1, 1, -1), (1, -1, -1))]
    poses = [*itertools.product(half_turns, shifts[:5]), *((turn, shifts[0]) for turn in _even_turns(_TURNS))]
    return _placed(poses, own_mm)


def outline_on_outline(own_mm: Tensor, other_mm: Tensor) -> np.ndarray:
    """The 4 × 4 map that gives one region's points (n, 3) the other's centre, width and depth."""
    own, other = (points[:: len(points) // 20_000 | 1].cpu().double().numpy() for points in (own_mm, other_mm))
    across = (other[:, :2].std(0) + 1e-9) / (own[:, :2].std(0) + 1e-9)
    # A scan's length says little of the body's, which varies less than its girth does.
    sizes = np.diag([*across, across.prod() ** 0.25])
    return _placed([(sizes, other.mean(0))], torch.from_numpy(own))[0].numpy()


def mirrors(points_mm: Tensor, axes: np.ndarray) -> Tensor:
    """The three maps that mirror points (n, 3) about their centre, each along one column of `axes`."""
    centre_mm = points_mm.mean(0).cpu().numpy()
    return _placed([(np.eye(3) - 2 * np.outer(axis, axis), centre_mm) for axis in axes.T], points_mm)


def _shifts(own_mm: Tensor, other_mm: Tensor) -> np.ndarray:
    """Places (n, 3) for the first region's centre: the other's centre, along the roomiest axis, and all around."""
    own, other = (points.cpu().double().numpy() for points in (own_mm, other_mm))
    spare = np.sqrt(np.maximum(other.var(0) - own.var(0), 0))
    lengthwise = np.array([0, 0, 0.5 * other[:, 2].std()])  # scans are mostly cut from head to foot
    roomiest = int((spare + lengthwise).argmax())
    axes = np.roll(np.diag(other.std(0)), -roomiest, 0)
    slides = [np.zeros(3), *(slide * axis for axis in axes for slide in _SLIDES)]
    corners = np.array(list(itertools.product((-1.1, 0, 1.1), repeat=3))) * spare
    return other.mean(0) + np.concatenate([slides, corners[np.count_nonzero(corners, axis=1) > 1]])


def _placed(poses: list[tuple[np.ndarray, np.ndarray]], own_mm: Tensor) -> Tensor:
    maps, centre_mm = np.tile(np.eye(4), (len(poses), 1, 1)), own_mm.mean(0).cpu().numpy()
    for matrix, (linear, target_mm) in zip(maps, poses, strict=True):
        matrix[:3, :3], matrix[:3, 3] = linear, target_mm - linear @ centre_mm
    return torch.from_numpy(maps)


def _even_turns(count: int) -> np.ndarray:
    """Rotation matrices spread evenly over all rotations, along the super-Fibonacci spiral of Alexa (2022)."""
    places = np.arange(count) + 0.5
    inner, outer = np.sqrt(places / count), np.sqrt(1 - places / count)
    first, second = (2 * np.pi * places / ratio for ratio in (2**0.5, 1.533751168755204))
    vectors = np.stack([inner * np.sin(first), inner * np.cos(first), outer * np.sin(second)], 1)
    cross = np.cross(np.eye(3), vectors[:, None])
    return np.eye(3) + 2 * (outer * np.cos(second))[:, None, None] * cross + 2 * cross @ cross
