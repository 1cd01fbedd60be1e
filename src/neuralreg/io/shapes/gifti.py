"""GIFTI surfaces, which are in RAS, through nibabel."""

import zlib
from pathlib import Path
from xml.parsers.expat import ExpatError

import numpy as np
from nibabel.gifti.gifti import GiftiImage

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import RAS_TO_LPS
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.shapes.shape import MovedPoints, Shape

_SCANNER_SPACE = 1


def read_gifti(path: Path) -> Shape:
    try:
        surface = GiftiImage.from_filename(path)
        (vertices,) = surface.get_arrays_from_intent("NIFTI_INTENT_POINTSET") or [None]
    except (ExpatError, ValueError, AttributeError, zlib.error) as error:
        raise InputError(DAMAGED) from error
    if vertices is None:
        raise InputError("it holds values and no vertices; give the surface itself, often named .surf.gii")
    # FreeSurfer measures from the middle of its volume, unless it was asked not to.
    is_off_centre = any(float(vertices.meta.get(f"VolGeomC_{axis}", 0)) for axis in "RAS")
    if vertices.coordsys.dataspace != _SCANNER_SPACE and (
        is_off_centre or not np.allclose(vertices.coordsys.xform, np.eye(4))
    ):
        raise InputError("its vertices are not in the scanner's space; convert it with `mris_convert --to-scanner`")

    def save(moved: MovedPoints, output: Path) -> list[str]:
        if output.suffix.lower() != ".gii":
            raise InputError("a GIFTI surface stays one; end the name with .gii")
        vertices.data = (moved.points_mm * RAS_TO_LPS).astype(np.float32)
        vertices.coordsys.xform, vertices.coordsys.xformspace = np.eye(4), vertices.coordsys.dataspace
        for key in [key for key in vertices.meta if key.startswith("VolGeom")]:  # they describe the old image
            del vertices.meta[key]
        output.write_bytes(surface.to_bytes())
        return []

    return Shape("mesh", vertices.data * RAS_TO_LPS, save)
