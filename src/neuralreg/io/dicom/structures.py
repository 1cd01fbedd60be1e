"""Structures by name, from an RT Structure Set or a DICOM Segmentation."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import label_key
from neuralreg.geometry.slices import Slices
from neuralreg.geometry.structures import Mask, Structure, StructureSet
from neuralreg.io.dicom.folder import volumes_among
from neuralreg.io.dicom.listing import Listed
from neuralreg.io.dicom.objects import files_in, files_of_kind, parsing, read_dataset
from neuralreg.io.dicom.segmentation import list_segments
from neuralreg.io.dicom.slices import read_headers
from neuralreg.io.dicom.stacking import stacked
from neuralreg.io.dicom.structure_set import list_contoured
from neuralreg.io.named_parts import split_names


def read_structures(
    path: str | os.PathLike[str], names: Sequence[str] = (), grid: Grid | None = None, slices: Slices | None = None
) -> StructureSet:
    """Read the structures of an RT Structure Set or a DICOM Segmentation.

    Args:
        path: The file, or a folder that holds one. Names may follow, each after a #, as in `RS.dcm#Heart#Lung_L`.
        names: Further names of structures. With no name at all, every structure is read.
        grid: The grid of the scan that they were drawn on. By default, that scan is looked for beside the file.
        slices: Where that scan's slices lie, which its grid does not show if they are uneven. The default is the same.
    """
    path, appended = split_names(path)
    return StructureFile(path).read([*appended, *names], grid, slices)


class StructureFile:
    """A file of structures, parsed once however often structures are picked from it.

    Args:
        path: The file, or a folder.
        frame_of_reference: Picks among the files of a folder, if it is not empty.
    """

    def __init__(self, path: Path, frame_of_reference: str = "") -> None:
        found = {file: _listed(file) for file in files_of_kind(path, "structures")}
        if not found:
            raise InputError("it holds no RT Structure Set or DICOM Segmentation, from which names could be picked")
        on_scan = [file for file in found if frame_of_reference in (each.frame_of_reference for each in found[file])]
        if len(files := on_scan or list(found)) > 1:
            listing = ", ".join(repr(str(file.relative_to(path))) for file in files)
            raise InputError(f"the folder holds {len(files)} sets of structures; give one of its files: {listing}")
        self.path, self._listed = files[0], found[files[0]]
        if not self._listed:
            raise InputError("it lists no structure; export it again with the structures that you need")

    @property
    def names(self) -> list[str]:
        return [each.name for each in self._listed]

    def read(self, names: Sequence[str], grid: Grid | None, slices: Slices | None) -> StructureSet:
        """Read the structures with these `names`, or all. The other parameters are as for `read_structures`."""
        chosen = [self._listed[index] for index in self._indices(names)] if names else self._listed
        frames = {each.frame_of_reference for each in chosen} - {""}
        if len(frames) > 1:
            raise InputError("its structures lie in different frames of reference; pick those of one scan with #NAME")
        frame = next(iter(frames), "")
        slices = slices or self._scans_beside.get(frame)
        if grid and (slices is None or slices.is_even):
            slices = Slices.even(grid)
        scan = grid or (slices.grid if slices else None)
        structures = tuple(_read(each, slices) for each in chosen)
        if isinstance(region := structures[0].region, Mask) and not (grid or (scan and _is_part(region.grid, scan))):
            scan = region.grid
        return StructureSet(structures, scan, frame, self.path)

    def _indices(self, names: Sequence[str]) -> list[int]:
        """A name that holds a # arrives in pieces, so the longest run of pieces that is a name is taken."""
        indices: list[int] = []
        rest = list(names)
        while rest:
            runs = ((count, self._called("#".join(rest[:count]))) for count in range(len(rest), 0, -1))
            count, matches = next((each for each in runs if each[1]), (1, []))
            if len(matches) != 1:
                problem = f"{len(matches)} structures are" if matches else "no structure is"
                listing = ", ".join(f"{place} {name!r}" for place, name in enumerate(self.names, 1))
                raise InputError(f"{problem} called {rest[0]!r}; put a name or a number after #, from {listing}")
            indices, rest = indices + matches, rest[count:]
        return list(dict.fromkeys(indices))

    def _called(self, wanted: str) -> list[int]:
        def loosely(name: str) -> str:
            return label_key(name).replace("\\", "/")  # on Windows a path turns one into the other

        return (
            [index for index, name in enumerate(self.names) if name == wanted]
            or [index for index, name in enumerate(self.names) if loosely(name) == loosely(wanted)]
            or [index for index in range(len(self.names)) if str(index + 1) == wanted]
        )

    @cached_property
    def _scans_beside(self) -> dict[str, Slices]:
        """For each frame of reference, the scan with the most voxels in the file's own folder."""
        slices, _ = read_headers(each for each in files_in(self.path.parent, "*") if each != self.path)
        scans = []
        for volume in volumes_among([each for each in slices if not each.is_dose]):
            with suppress(InputError):
                scans.append((volume.slices[0].tags["frame of reference"], stacked(volume.slices).placed))
        return dict(sorted(scans, key=lambda each: np.prod(each[1].grid.size)))


def _listed(path: Path) -> list[Listed]:
    dataset = read_dataset(path, pixels=True)
    with parsing():
        return list_segments(dataset, path) if "SegmentSequence" in dataset else list_contoured(dataset)


def _read(structure: Listed, scan: Slices | None) -> Structure:
    try:
        with parsing():
            return structure.read(scan)
    except InputError as error:
        raise InputError(f"structure {structure.name!r}: {error}") from error


def _is_part(part: Grid, whole: Grid) -> bool:
    """Whether every voxel of one grid is a voxel of the other."""
    corners = whole.to_index(part.corners_mm())
    same_voxels = np.allclose(sorted(part.spacing_mm), sorted(whole.spacing_mm), rtol=0.01)
    return bool(
        same_voxels and np.allclose(corners, corners.round(), 0, 0.05) and whole.contains(part.corners_mm()).all()
    )
