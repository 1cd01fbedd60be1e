"""ITK transform files that SimpleITK cannot read: thin-plate splines, ITK 3's B-splines, and Slicer's inverses."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import (
    affine_transform,
    chain,
    far_field_matrix,
    field_transform,
    map_points,
)
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.text import quoted
from neuralreg.io.transforms.inversion import inverted, sampling_grid

MAX_SPLINE_LANDMARKS = 2000
_LINEAR: dict[str, Callable[[], sitk.Transform]] = {
    **dict.fromkeys(["AffineTransform", "MatrixOffsetTransformBase"], partial(sitk.AffineTransform, 3)),
    "IdentityTransform": sitk.Transform,
    "TranslationTransform": partial(sitk.TranslationTransform, 3),
    "Euler3DTransform": sitk.Euler3DTransform,
    "VersorRigid3DTransform": sitk.VersorRigid3DTransform,
    "Similarity3DTransform": sitk.Similarity3DTransform,
    "ScaleVersor3DTransform": sitk.ScaleVersor3DTransform,
    "ScaleSkewVersor3DTransform": sitk.ScaleSkewVersor3DTransform,
}
_OLD_BSPLINE = "BSplineDeformableTransform"


class StoredPart(NamedTuple):
    type_name: str
    """Such as "AffineTransform_double_3_3"."""
    fixed: np.ndarray
    parameters: np.ndarray

    @property
    def kind(self) -> str:
        return self.type_name.partition("_")[0].removeprefix("Inverse")


def read_splines(path: Path, region_mm: np.ndarray | None) -> sitk.Transform:
    """Read the file at `path`. A thin-plate spline is sampled around the points `region_mm` (n, 3), or its own."""
    try:
        parts = _stored_parts(path)
        if not parts:
            raise InputError("ITK cannot read it as a transform; give a .h5, .tfm or displacement field file")
        if not all(np.isfinite(each.fixed).all() and np.isfinite(each.parameters).all() for each in parts):
            raise InputError("it holds values that are not numbers; save it again")
        if parts[0].kind == _OLD_BSPLINE and len(parts) == 2:
            return _built(parts[0], region_mm, far_field_matrix(_built(parts[1], region_mm)))
        if len(parts) > 1 and parts.pop(0).kind != "CompositeTransform":
            raise InputError(f"it lists {len(parts) + 1} separate transforms; save them as one composite transform")
        steps = []
        for part in reversed(parts):  # ITK applies the last one first
            steps.append(_built(part, region_mm))
            region_mm = None if region_mm is None else map_points(steps[-1], region_mm)
        return chain(*steps)
    except InputError:
        raise
    except (ValueError, LookupError, RuntimeError) as error:  # too few or too many numbers
        raise InputError(DAMAGED) from error


def _stored_parts(path: Path) -> list[StoredPart]:
    import h5py  # Slicer does not have it

    if not h5py.is_hdf5(path):
        _, *blocks = re.split(r"(?m)^[ \t]*Transform[ \t]*:", path.read_text("latin-1"))
        return [
            StoredPart(each.split()[0], _line(each, "FixedParameters"), _line(each, "Parameters")) for each in blocks
        ]
    try:
        with path.open("rb") as stream, h5py.File(stream) as file:
            groups = [file["TransformGroup"][str(number)] for number in range(len(file.get("TransformGroup", ())))]
            # Files from before ITK 4.10 spell it "Tranform".
            stored = [{re.sub("^Trans?form", "", key): value[()] for key, value in each.items()} for each in groups]
    except OSError as error:
        raise InputError(DAMAGED) from error
    return [
        StoredPart(
            each["Type"][0].decode(), *(np.array(each.get(key, []), float) for key in ("FixedParameters", "Parameters"))
        )
        for each in stored
    ]


def _line(block: str, key: str) -> np.ndarray:
    found = re.search(rf"(?m)^[ \t]*{key}[ \t]*:(.*)", block)
    return np.array(found[1].split() if found else [], float)


def _built(part: StoredPart, region_mm: np.ndarray | None, bulk: np.ndarray | None = None) -> sitk.Transform:
    is_inverse, is_3d = part.type_name.startswith("Inverse"), part.type_name.endswith("_3_3")
    if is_3d and part.kind in _LINEAR:
        linear = _LINEAR[part.kind]()
        linear.SetFixedParameters(part.fixed.tolist())
        linear.SetParameters(part.parameters.tolist())
        return linear
    if is_3d and part.kind == "ThinPlateSplineKernelTransform":
        transform, domain = _thin_plate(part, region_mm, is_inverse)
    elif is_3d and part.kind in (_OLD_BSPLINE, "BSplineTransform"):
        transform, domain = _b_spline(part, np.eye(4) if bulk is None else bulk)
    elif is_3d and part.kind == "DisplacementFieldTransform":
        domain = _stored_grid(part)
        transform = field_transform(part.parameters.reshape(*domain.shape, 3), domain)
    else:
        raise InputError(f"its type, {quoted(part.type_name)}, is not read; save it as a 3D displacement field")
    return inverted(transform, domain) if is_inverse else transform


def _stored_grid(part: StoredPart) -> Grid:
    size, origin, spacing = part.fixed[:9].reshape(3, 3)
    direction = part.fixed[9:].reshape(3, 3) if len(part.fixed) > 9 else np.eye(3)  # the oldest files have none
    return Grid(tuple(size.astype(int).tolist()), spacing, origin, direction)


def _b_spline(part: StoredPart, bulk: np.ndarray) -> tuple[sitk.Transform, Grid]:
    """ITK 3 adds the spline to its bulk transform: B x + d(x), which is B (x + B⁻¹ d(x))."""
    knots = _stored_grid(part)
    coefficients = np.linalg.solve(bulk[:3, :3], part.parameters.reshape(3, -1)).reshape(3, *knots.shape)
    spline = sitk.BSplineTransform([knots.image(each) for each in coefficients], 3)
    cells = Grid(tuple(n - 3 for n in knots.size), knots.spacing_mm, knots.to_world(np.full(3, 1.5)), knots.direction)
    return chain(spline, affine_transform(bulk)), cells.with_size(np.clip(np.array(cells.size) * 4, 64, 128))


def _thin_plate(part: StoredPart, region_mm: np.ndarray | None, is_inverse: bool) -> tuple[sitk.Transform, Grid]:
    """Sample the spline, whose kernel in 3D is the distance itself, as a field on top of its linear part."""
    from scipy.spatial.distance import cdist

    sources, targets = part.parameters.reshape(-1, 3), part.fixed.reshape(-1, 3)
    count, centre = len(sources), sources.mean(0) if len(sources) else 0
    if not 3 <= count <= MAX_SPLINE_LANDMARKS:
        limits = f"3 to {MAX_SPLINE_LANDMARKS:,}"
        raise InputError(f"its spline has {count:,} landmarks, and not {limits}; save it as a displacement field")
    affine_terms = np.column_stack([sources - centre, np.ones(count)])
    system = np.block([[cdist(sources, sources), affine_terms], [affine_terms.T, np.zeros((4, 4))]])
    # Least squares, because landmarks in one plane leave the system singular.
    solution = np.linalg.lstsq(system, np.pad(targets - sources, [(0, 4), (0, 0)]), rcond=1e-10)[0]
    linear = np.eye(4)
    linear[:3, :3] += solution[count:-1].T
    linear[:3, 3] = solution[-1] - centre @ solution[count:-1]
    back = np.linalg.inv(linear)
    if region_mm is None:
        region_mm = centre + 2 * (sources - centre)
    elif is_inverse:
        region_mm = map_points(affine_transform(back), region_mm)
    grid = sampling_grid(region_mm, 0.15 * np.ptp(region_mm, axis=0).max())
    points = grid.points_mm(np.ones(grid.shape, bool))
    bends = np.concatenate([cdist(each, sources) @ solution[:count] for each in np.array_split(points, grid.size[2])])
    return chain(
        field_transform((bends @ back[:3, :3].T).reshape(*grid.shape, 3), grid), affine_transform(linear)
    ), grid
