"""A structure's union over the frames, which for a tumour is its internal target volume (ITV)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import occupied_box
from neuralreg.geometry.structures import Mask, empty_box
from neuralreg.workflows.series.motion import StructureMotion

ITV_RGB = 255, 140, 0


@dataclass
class Itv:
    """Grows as frames are added.

    Args:
        motion: The structure's name and figures.
        reference: The structure on the reference frame. The union lies on its grid.
    """

    motion: StructureMotion
    reference: Mask
    union: Mask = field(init=False)
    farthest: Mask = field(init=False)
    """The structure on the frame in which it has moved the most."""
    frame_count: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.union = self.farthest = self.reference

    def add(self, frame: int, mask: Mask) -> None:
        """Take in the structure's `mask` on the frame with that number."""
        mask, self.frame_count = mask.mask_on(self.reference.grid), self.frame_count + 1
        if frame == self.motion.farthest_frame:
            self.farthest = mask
        parts = [each for each in (self.union, mask) if each.inside.size]
        box = empty_box(np.concatenate([self.union.corners_mm(), mask.corners_mm()]), mask.grid)
        for each in parts:
            within = Mask(each.inside, tuple(np.subtract(each.start, box.start).tolist()), mask.grid)
            box.inside[within.box] |= each.inside
        self.union = Mask.cropped(box.inside, mask.grid, box.start)

    @property
    def is_complete(self) -> bool:
        return self.frame_count == len(self.motion.figures)

    @property
    def name(self) -> str:
        """It says when frames are missing, because the union may then be too small."""
        missing = "" if self.is_complete else f"INCOMPLETE ({self.frame_count} of {len(self.motion.figures)} frames) "
        return f"{missing}ITV of {self.motion.name}"


def masks_of(labels: sitk.Image, values: Sequence[int]) -> Iterator[Mask]:
    """Give a mask, which may be empty, for each of the rising `values` in a label map."""
    from scipy import ndimage  # slow to import

    grid, voxels = Grid.of(labels), sitk.GetArrayViewFromImage(labels)
    occupied = occupied_box(voxels) or (slice(0, 1),) * 3
    voxels, corner = voxels[occupied], np.array([each.start for each in occupied])
    numbers = np.stack([np.where(plane, np.searchsorted(values, plane) + 1, 0).astype(np.uint16) for plane in voxels])
    for value, found in zip(values, ndimage.find_objects(numbers, len(values)), strict=True):
        box = found or (slice(0, 0),) * 3
        yield Mask.cropped(voxels[box] == value, grid, tuple((corner + [each.start for each in box])[::-1].tolist()))
