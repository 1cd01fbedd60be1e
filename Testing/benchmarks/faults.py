"""Ways to make a case hard while its answer stays known. Each takes a case and a `RandomSource`, and gives a case.

Lengths are shares of the case's extent, and tones are shares of its range, so that each suits any scan.
"""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from known_answers import centres_mm, voxels_of, warped

from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.transforms import field_transform


def none(case, random):
    return case


def slab(case, random):
    """A sorting artefact: some planes of the moving scan come from the fixed one."""
    level, half_mm = random.choice(case.moving_points)[2], random.uniform(0.02, 0.06) * case.extent_mm
    grid, own = Grid.of(case.moving), voxels_of(case.moving)
    other = voxels_of(resample(case.fixed, grid, fill=float(own.min())))
    return case.with_moving(np.where(abs(centres_mm(grid)[..., 2] - level) < half_mm, other, own))


def cavity(case, random):
    """A ball of the moving scan has been taken out, or has filled with fluid."""
    centre, radius_mm = random.choice(case.moving_points), random.uniform(0.06, 0.16) * case.extent_mm
    low, high = _tones(case.moving)
    filled = np.where(_distances_mm(case.moving, centre) < radius_mm, random.uniform(low, high), voxels_of(case.moving))
    return case.with_moving(filled).keeping(lambda points: np.linalg.norm(points - centre, axis=1) > radius_mm)


def bump(case, random):
    """One place has moved by itself."""
    centre, width_mm = random.choice(case.moving_points), random.uniform(0.04, 0.1) * case.extent_mm
    vector_mm = random.direction() * random.uniform(0.5, 1.3) * width_mm
    return _shifted(case, lambda points: vector_mm * _bell(points, centre, width_mm))


def shrunk(case, random):
    """A bright lesion is smaller in the moving scan, and has drawn the tissue around it along."""
    fixed, moving = next(iter(case.partners.values()))
    chosen, radius_mm = random.choice(range(len(fixed))), random.uniform(0.05, 0.09) * case.extent_mm
    centres = iter([fixed[chosen], moving[chosen]])
    case = case.with_both(
        lambda image: np.where(_distances_mm(image, next(centres)) < radius_mm, _tones(image)[1], voxels_of(image))
    )
    strength = random.uniform(0.4, 0.9)
    return _shifted(
        case, lambda points: strength * (points - moving[chosen]) * _bell(points, moving[chosen], radius_mm)
    )


def blank(case, random):
    """A large place shows no detail in either scan."""
    centre, radius_mm = random.choice(case.moving_points), random.uniform(0.12, 0.25) * case.extent_mm

    def blanked(image):
        voxels, inside = voxels_of(image), _distances_mm(image, centre) < radius_mm
        return np.where(inside, np.median(voxels[inside]), voxels) if inside.any() else voxels

    return case.with_both(blanked)


def streaks(case, random):
    """Rays from an implant, which differ between the scans."""
    centre, half_mm = random.choice(case.moving_points), random.uniform(0.08, 0.2) * case.extent_mm
    strength = random.uniform(0.05, 0.2)

    def streaked(image):
        x, y, z = np.moveaxis(centres_mm(Grid.of(image)) - centre.astype(np.float32), -1, 0)
        rays = np.interp(np.arctan2(y, x), np.linspace(0, np.pi, 45), random.numbers.normal(size=45), period=np.pi)
        fade = np.exp(-np.hypot(x, y) / (0.4 * case.extent_mm)) * (abs(z) < half_mm)
        return voxels_of(image) + strength * np.ptp(_tones(image)) * rays * fade

    return case.with_both(streaked)


def noise(case, random):
    share = random.uniform(0.03, 0.12)
    return case.with_both(
        lambda image: voxels_of(image) + share * np.ptp(_tones(image)) * random.noise(*image.GetSize()[::-1]).numpy()
    )


def shading(case, random):
    """The moving scan is brighter in some places, as from a coil or a cone beam."""
    voxels = voxels_of(case.moving)
    gain = np.exp(random.uniform(0.05, 0.2) * random.smooth_noise(voxels.shape, max(voxels.shape) / 4)[0].numpy())
    return case.with_moving((voxels - voxels.min()) * gain + voxels.min())


def thick(case, random):
    """The moving scan has thick slices."""
    return replace(case, moving=sitk.BinShrink(case.moving, [1, 1, random.choice([2, 3, 4])]))


def cut(case, random):
    """The moving scan ends early."""
    grid = Grid.of(case.moving)
    last = int(np.quantile(grid.to_index(case.moving_points)[:, 2], random.uniform(0.5, 0.85)))
    case = replace(case, moving=case.moving[:, :, : max(last, 4)])
    return case.keeping(Grid.of(case.moving).contains)


def posed(case, random):
    """The moving scan is turned, shifted and of another size."""
    centre, matrix = case.moving_points.mean(0), np.eye(4)
    matrix[:3, :3] = random.rotation(50) * random.uniform(0.85, 1.15)
    matrix[:3, 3] = centre - matrix[:3, :3] @ centre + random.direction() * random.uniform(0, 0.4) * case.extent_mm
    moved = _with_moving_side(case, lambda image: Grid.of(image).moved(matrix).image(voxels_of(image)))
    return moved.with_moving_points(lambda points: apply_affine(matrix, points))


def mirrored(case, random):
    """The moving scan's voxels are stored in the wrong order, which no fit can undo."""
    grid = Grid.of(case.moving)
    flipped = _with_moving_side(case, lambda image: Grid.of(image).image(voxels_of(image)[:, :, ::-1]))
    return flipped.with_moving_points(
        lambda points: grid.to_world(grid.to_index(points) * [-1, 1, 1] + [grid.size[0] - 1, 0, 0])
    )


FAULTS = {
    fault.__name__: fault
    for fault in (none, slab, cavity, bump, shrunk, blank, streaks, noise, shading, thick, cut, posed, mirrored)
}


def _with_moving_side(case, change):
    masks = {role: change(mask) if role == "moving_mask" else mask for role, mask in case.masks.items()}
    return replace(case, moving=change(case.moving), masks=masks)


def _shifted(case, shift_mm):
    """The moving scan shows at x what it showed at x + shift(x)."""
    grid = Grid.of(case.moving)
    motion = field_transform(shift_mm(centres_mm(grid)), grid)

    def followed(points):
        found = points
        for _ in range(200):
            found = found + (points - shift_mm(found) - found) / 2
        return found

    return replace(case, moving=warped(case.moving, motion)).with_moving_points(followed)


def _bell(points, centre, width_mm):
    return np.exp(-np.square((points - centre) / width_mm).sum(-1, keepdims=True) / 2)


def _distances_mm(image, centre):
    return np.linalg.norm(centres_mm(Grid.of(image)) - centre.astype(np.float32), axis=-1)


def _tones(image):
    return np.quantile(sitk.GetArrayViewFromImage(image)[::3, ::3, ::3], [0.02, 0.95])
