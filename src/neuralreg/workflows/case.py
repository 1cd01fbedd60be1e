"""What both engines take in: two images with their masks, and what is only ever measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import LandmarkPairs, pair_landmarks
from neuralreg.geometry.resampling import shrink_to
from neuralreg.io.images import ImageSource, load_image, load_mask
from neuralreg.io.landmarks import LandmarkSource, load_landmarks
from neuralreg.io.transforms.files import TransformSource, load_transform
from neuralreg.preparation.scans import Source
from neuralreg.quality.anatomy import label_values
from neuralreg.results import recording as record

PREVIEW_VOXELS = 30_000_000


@dataclass(frozen=True)
class SideInputs:
    """One image and all that belongs to it, as the caller gave them."""

    name: str
    """In messages and options, such as "fixed" or "MR"."""
    image: ImageSource
    series: str | None = None
    mask: ImageSource | None = None
    exclude: ImageSource | None = None
    landmarks: LandmarkSource | None = None
    labels: ImageSource | None = None

    def load(self) -> Source:
        name, option = self.name, f"--{self.name.lower()}-series"
        return Source(
            name,
            load_image(self.image, f"{name} image", series=self.series, series_option=option),
            None if self.mask is None else load_mask(self.mask, f"{name} mask"),
            None if self.exclude is None else load_mask(self.exclude, f"{name} region to leave out", allow_empty=True),
        )


@dataclass(frozen=True)
class Case:
    """All that a result needs of its inputs. It lets go of a huge fixed image, which only the engine needs."""

    fixed_grid: Grid
    fixed_preview: sitk.Image
    moving: sitk.Image
    initial: sitk.Transform | None
    landmarks: LandmarkPairs | None
    labels: tuple[sitk.Image, sitk.Image] | None
    structures: Mapping[str, sitk.Image]
    """Masks drawn on the moving image."""
    description: dict[str, Any] = field(repr=False)


def load_case(
    fixed: SideInputs,
    moving: SideInputs,
    initial: TransformSource | None,
    landmark_space: str | None,
    structures: Mapping[str, ImageSource] | None,
) -> tuple[Case, tuple[Source, Source]]:
    """Read and check every input, before any long work."""
    sources = fixed.load(), moving.load()
    grids = Grid.of(sources[0].image), Grid.of(sources[1].image)
    start = None if initial is None else load_transform(initial, "initial transform")
    description = {
        side + suffix: record.describe_image(image)
        for side, source in zip(("fixed", "moving"), sources, strict=True)
        for suffix, image in (("", source.image), ("_mask", source.mask), ("_exclude", source.exclude))
        if image is not None
    }
    if start is not None:
        description["initial"] = record.describe_transform(start)

    pairs = labels = None
    if given := _both("landmarks", fixed, moving):
        lists = (
            load_landmarks(each, f"{side.name} landmarks", grid=grid, space=landmark_space)
            for each, side, grid in zip(given, (fixed, moving), grids, strict=True)
        )
        pairs = pair_landmarks(next(lists), next(lists), *grids, names=(fixed.name, moving.name))
    if given := _both("labels", fixed, moving):
        labels = load_image(given[0], f"{fixed.name} labels"), load_image(given[1], f"{moving.name} labels")
        for side, image in zip((fixed, moving), labels, strict=True):
            label_values(image, f"{side.name} labels")
    masks = {str(name): load_mask(mask, f"structure {name!r}") for name, mask in (structures or {}).items()}
    preview = shrink_to(sources[0].image, PREVIEW_VOXELS)
    return Case(grids[0], preview, sources[1].image, start, pairs, labels, masks, description), sources


def _both(kind: str, fixed: SideInputs, moving: SideInputs) -> tuple[Any, Any] | None:
    first, second = getattr(fixed, kind), getattr(moving, kind)
    if (first is None) != (second is None):
        raise InputError(f"{kind}: only one side was given; give both the {fixed.name} and the {moving.name} {kind}")
    return None if first is None else (first, second)
