"""A series' `structures.csv` and `itv.seg.nrrd`, and reading what they are made from."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.structures import Structure
from neuralreg.io.text import write_csv
from neuralreg.io.volumes.segmentation import segmentation_of
from neuralreg.io.volumes.writing import write_image
from neuralreg.workflows.series.folder import ITV, ITV_MARK, LABELS, STRUCTURE_COLUMNS, STRUCTURES, Series
from neuralreg.workflows.series.itv import ITV_RGB, Itv, masks_of


def read_itvs(series: Series) -> list[Itv]:
    """Unite each structure of the `series` over the frames that have a usable result."""
    if not series.structures:
        return []
    values = [each.label for each in series.structures]
    labels = {frame.index: frame.folder / LABELS for frame in series.frames if frame.folder and frame.is_usable}
    itvs = list(map(Itv, series.structures, masks_of(sitk.ReadImage(labels[series.reference]), values)))
    for frame, path in labels.items():
        for itv, mask in zip(itvs, masks_of(sitk.ReadImage(path), values), strict=True):
            itv.add(frame, mask)
    return itvs


def write_structure_files(series: Series, itvs: Sequence[Itv]) -> None:
    """Write the figures of the `series`' structures, and their `itvs` as segments."""
    rows = (
        [frame.index, frame.verdict, each.label, *_rounded(each.figures[frame.index]), each.name]
        for frame in series.frames
        for each in series.structures
    )
    write_csv(series.folder / STRUCTURES, STRUCTURE_COLUMNS, rows)
    segments = [Structure(each.name, ITV_RGB, each.union, each.motion.label) for each in itvs]
    image = segmentation_of(segments, itvs[0].reference.grid)
    image.SetMetaData(ITV_MARK, "1")
    write_image(image, series.folder / ITV, compress=True)


def _rounded(figures: np.ndarray) -> list[float]:
    return [float(f"{each:.5g}") for each in np.round(figures, 9)]
