"""Reading a result folder back whole, together with the images that it was made from."""

import os
from collections.abc import Mapping

import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.content_hash import is_same_image
from neuralreg.geometry.resampling import shrink_to
from neuralreg.io.images import ImageSource, load_image
from neuralreg.io.masks import load_structures
from neuralreg.io.refusals import naming_input
from neuralreg.quality.record import Record
from neuralreg.results.result import PREVIEW_VOXELS, Result

_STORED_PARTS = "fixed_to_moving", "moving_to_fixed", "warped", "uncertainty", "error_bound", "landmark_errors"


def load_result(
    folder: str | os.PathLike[str],
    fixed: ImageSource,
    moving: ImageSource,
    *,
    fixed_series: str | None = None,
    moving_series: str | None = None,
    structures: Mapping[str, ImageSource] | None = None,
) -> Result:
    """Read a result back. Raises `InputError` for other images, a damaged folder or a newer format.

    Args:
        folder: What `Result.save` or a command wrote. It is not needed afterwards.
        fixed: The fixed image that it was made from. For brain shift, the ultrasound.
        moving: The moving image.
        fixed_series: Which series to take if `fixed` is a DICOM folder that holds several.
        moving_series: The same for `moving`.
        structures: The named masks that it was given, if a new report is to outline them.
    """
    stored = Result.of(folder)
    fixed = shrink_to(matching_image(stored.record, "fixed", fixed, fixed_series, "fixed_series"), PREVIEW_VOXELS)
    moving = matching_image(stored.record, "moving", moving, moving_series, "moving_series")
    parts = {name: getattr(stored, name) for name in (*_STORED_PARTS, "left_out")}
    parts["structures"] = load_structures(structures or {}, "structure", moving)
    del stored.record["files"]
    return Result(stored.record, fixed=fixed, moving=moving, **parts)


def matching_image(record: Record, side: str, source: ImageSource, series: str | None, option: str) -> sitk.Image:
    """Read the image of that `side`, or refuse it if it is not the `record`'s. `option` names `series` in messages."""
    image = load_image(source, f"{side} image", series=series, series_option=option)
    with naming_input(f"{side} image", source):
        if is_same_image(record["inputs"][side], image):
            return image
        other = "moving" if side == "fixed" else "fixed"
        if is_same_image(record["inputs"][other], image):
            raise InputError(f"it is this result's {other} image; swap the two images")
        size = " × ".join(map(str, record["inputs"][side]["size"]))
        raise InputError(
            "its voxels or its position differ from those that this result was made from; "
            f"give that image ({size} voxels), unchanged and unmoved"
        )
