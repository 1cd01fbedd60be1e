"""Carrying a dose, structures or an image into the study of the scan on the other side, as DICOM."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import SimpleITK as sitk
from pydicom import Dataset

from neuralreg.errors import InputError
from neuralreg.geometry.structures import Structure
from neuralreg.io.atomic import atomic_write
from neuralreg.io.dicom.objects import object_kind, read_dataset, text_of
from neuralreg.io.dicom.structures import read_structures
from neuralreg.io.dicom_export.dose import write_dose
from neuralreg.io.dicom_export.scan import Scan
from neuralreg.io.dicom_export.series import replacing_series, write_series
from neuralreg.io.dicom_export.structures import write_structures
from neuralreg.io.images import ImageSource, load_volume, one_channel
from neuralreg.io.label_structures import structures_of
from neuralreg.io.notes import is_dose
from neuralreg.io.refusals import naming_input
from neuralreg.io.volumes.segmentation import is_segmentation
from neuralreg.preparation.intensities import Intensities
from neuralreg.preparation.warping import Content, content_of
from neuralreg.results.carrying.doses import check_dose_values
from neuralreg.results.carrying.images import Carrier
from neuralreg.results.carrying.structures import carry_structures, structure_notes
from neuralreg.results.carrying.summary import Carried
from neuralreg.results.identity import DicomIdentity, header_of, series_description
from neuralreg.results.result import Result
from neuralreg.results.sides import Side, chosen_grid, is_rigid_result


@dataclass(frozen=True)
class DicomCarrier:
    """Carries the input at `source`, or its `series`, through `result` to the side `to`."""

    result: Result
    source: Path
    series: str | None
    to: Side
    identity: DicomIdentity

    def to_object(self, output: Path, grid: ImageSource | None, content: Content) -> Carried:
        """Write an RT Structure Set or an RT Dose, whichever the input is."""
        scan = self._scan
        if object_kind(self.source) == "structures":
            own_grid, own_slices = self.result.grid(self.to.other), self._own_scan.slices if self._own_scan else None
            with naming_input("structures", self.source):
                found = read_structures(self.source, grid=own_grid, slices=own_slices)
                own_header = read_dataset(found.path)
            notes = self._check(own_header, found.frame_of_reference)
            return self._structures(found.structures, output, grid, notes)

        volume, header, notes = self._read_image()
        with naming_input("image", self.source):
            if content is Content.AUTO and (
                is_segmentation(volume) or content_of(one_channel(volume)) is Content.LABELS
            ):
                content = Content.LABELS
            if content is not Content.LABELS and not (is_dose(volume) or (content is Content.DOSE and not header)):
                raise InputError(
                    "a .dcm file holds a dose or structures; for an image name a folder as the output, "
                    + ("or give the RT file itself" if header else "or else give --content labels, or dose if in Gy")
                )
            structures = structures_of(volume) if content is Content.LABELS else None
        if structures:
            return self._structures(structures, output, grid, notes)
        carrier = Carrier(self.result, self.to, scan.rectangular(chosen_grid(grid, scan.grid)))
        description, sources = series_description("Carried dose", [self.result]), [header] if header else []
        with naming_input("dose", self.source):
            check_dose_values(volume)
            carried = carrier.carry(one_channel(volume), Content.DOSE)
        with atomic_write(output) as scratch:
            write_dose(carried.image, scratch, scan, description, sources, is_rigid=is_rigid_result(self.result))
        return Carried("dose", notes + carried.notes)

    def to_series(self, folder: Path, grid: ImageSource | None, content: Content, modality: str | None) -> Carried:
        """Write an image series. `modality` is for an input that is no DICOM."""
        scan, is_structures = self._scan, object_kind(self.source) == "structures"
        volume, header, notes = (None, None, []) if is_structures else self._read_image()
        if volume is None or is_dose(volume) or is_segmentation(volume):
            raise InputError(f"output {folder}: a dose or structures become one file; end the name with .dcm")
        carrier = Carrier(self.result, self.to, scan.stacked_like_slices(chosen_grid(grid, scan.grid)))
        with naming_input("image", self.source):
            image = one_channel(volume)
            carried = carrier.carry(image, Content.IMAGE if header and content is Content.AUTO else content)
        if header:
            modality = text_of(header.get("Modality"))
        elif modality is None and Intensities.of(image).water == 0:
            modality = "CT"
        elif modality is None:
            notes.append("The series is a secondary capture, which planning systems may refuse. See --modality.")
        description = series_description("Carried image", [self.result])
        with replacing_series(folder) as scratch:
            write_series(carried.image, scratch, scan, description, (modality or "OT").upper(), header)
        return Carried(carried.taken_for, notes + carried.notes)

    @cached_property
    def _scan(self) -> Scan:
        return self.identity.scan(self.result, self.to)

    @cached_property
    def _own_scan(self) -> Scan | None:
        return self.identity.scan_if_named(self.result, self.to.other)

    def _read_image(self) -> tuple[sitk.Image, Dataset | None, list[str]]:
        with naming_input("image", self.source):
            volume, header = load_volume(self.source, self.series, "--series"), header_of(self.source, self.series)
        return volume, header, self._check(header, text_of(header.get("FrameOfReferenceUID"))) if header else []

    def _check(self, header: Dataset, frame_of_reference: str) -> list[str]:
        name = f"input {self.source}"
        self.identity.check_patient(header, self._scan.headers[0], name)
        return self.identity.check_frame(self.to.other, self._own_scan, self._scan, frame_of_reference, name)

    def _structures(
        self, structures: Sequence[Structure], output: Path, grid: ImageSource | None, notes: list[str]
    ) -> Carried:
        if grid is not None:
            raise InputError(f"grid image: contours lie on the slices of the {self.to} scan; leave out --grid")
        scan, description = self._scan, series_description("Carried structures", [self.result])
        with naming_input("structures", self.source):
            carried = carry_structures(self.result, structures, self.to, scan.slices)
        with atomic_write(output) as scratch:
            write_structures([each.structure for each in carried], scratch, scan, description)
        return Carried("structures", notes + structure_notes(carried), [each.summary() for each in carried])
