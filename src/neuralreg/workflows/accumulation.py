"""Summing doses on one reference image, with the uncertainty that the error bounds imply. Imports without torch."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.content_hash import is_same_description
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg.io.atomic import atomic_write
from neuralreg.io.dicom.dose import read_dose
from neuralreg.io.dicom.objects import files_in, files_of_kind, read_dataset, text_of
from neuralreg.io.images import ImageSource, is_dicom_source, load_image
from neuralreg.io.notes import notes_of
from neuralreg.io.refusals import naming_input
from neuralreg.io.volumes.writing import check_image_path, write_image
from neuralreg.preparation.warping import Content
from neuralreg.quality.verdict import Verdict
from neuralreg.results.carrying.doses import check_dose_values, dose_uncertainty
from neuralreg.results.carrying.images import Carrier
from neuralreg.results.destination import check_files
from neuralreg.results.identity import DicomIdentity, is_dicom_name, series_description
from neuralreg.results.result import Result, ResultSource
from neuralreg.results.sides import Side, chosen_grid, is_rigid_result
from neuralreg.workflows.series.folder import load_series

if TYPE_CHECKING:
    from pydicom import Dataset

    from neuralreg.io.dicom_export.scan import Scan


@dataclass(frozen=True)
class DoseTerm:
    """One dose of a sum.

    Args:
        dose: An RT Dose, or an image in Gy.
        result: The result, or its folder, on whose moving side the dose lies. None if it lies on the reference.
        weight: What the dose is multiplied by.
    """

    dose: ImageSource
    result: ResultSource | None = None
    weight: float = 1.0


@dataclass(frozen=True)
class AccumulatedDose:
    """What `accumulate_dose` returns."""

    dose: sitk.Image
    """The weighted sum in Gy."""
    uncertainty: sitk.Image
    """How far the sum may be off in Gy, if each error stays within its bound. NaN where a result has no bound."""
    verdict: str
    """The worst of the results' verdicts."""
    notes: list[str] = field(default_factory=list)
    """Warnings."""


def series_terms(
    series: str | os.PathLike[str], doses: Sequence[ImageSource], weights: Sequence[float]
) -> list[DoseTerm]:
    """Pair doses with the frames of a series.

    Args:
        series: The folder that `register_series` wrote.
        doses: One for each frame, in order. A single one stays in place while the patient moves through it.
        weights: One for each frame, such as its share of the breathing cycle, or one for all.
    """
    frames = load_series(series).frames
    if missing := [frame.index for frame in frames if frame.folder is None]:
        raise InputError(f"series {series}: frame {missing[0]} has no result; run the series again")
    doses, weights = (
        for_each(len(frames), doses, "doses", "frames"),
        for_each(len(frames), weights, "weights", "frames"),
    )
    return [DoseTerm(dose, frame.folder, weight) for frame, dose, weight in zip(frames, doses, weights, strict=True)]


def accumulate_dose(
    terms: Sequence[DoseTerm],
    output: str | os.PathLike[str] | None = None,
    *,
    uncertainty: str | os.PathLike[str] | None = None,
    grid: ImageSource | None = None,
    identity: DicomIdentity | None = None,
    overwrite: bool = False,
) -> AccumulatedDose:
    """Sum doses on the fixed image that all their results share.

    Args:
        terms: The doses, with their results and weights.
        output: A file for the sum: an image, or an RT Dose if it ends with `.dcm`.
        uncertainty: The same for its uncertainty.
        grid: An image or a dose on the fixed side whose grid the sum takes. By default, the fixed image's.
        identity: The fixed scan as DICOM, which an RT Dose needs.
        overwrite: Whether to replace files that are there.
    """
    identity = identity or DicomIdentity()
    results = _checked_results(terms)
    outputs = [Path(each) for each in (output, uncertainty) if each]
    paths = [Path(term.dose) for term in terms if isinstance(term.dose, str | os.PathLike)]
    inputs = [
        *(file for path in paths for file in files_in(path)),
        *(file for each in results for file in each.files()),
    ]
    check_files(outputs, [*inputs, *identity.files(), grid], overwrite=overwrite)
    for path in outputs:
        if is_dicom_name(path):
            identity.check_verdicts(results)
        else:
            check_image_path(path)
    needs_scan = any(map(is_dicom_name, outputs))
    scan = identity.scan(results[0], Side.FIXED) if needs_scan or identity.fixed_dicom else None
    target = chosen_grid(grid, results[0].grid(Side.FIXED))
    target = scan.rectangular(target) if scan and needs_scan else target

    total, spread = np.zeros(target.shape, np.float32), np.zeros(target.shape, np.float32)
    headers: list[Dataset] = []
    notes: list[str] = []
    for number, term in enumerate(terms, 1):
        role, result = f"dose {number}", Result.of(term.result) if term.result else None
        dose, header = _read(term.dose, role)
        if header:
            headers.append(header)
            notes += _check_header(header, headers[0], role, result, scan, identity)
        with naming_input(role, term.dose):
            if result:
                carried = Carrier(result, Side.FIXED, target).carry(dose, Content.DOSE)
                image, said = carried.image, carried.notes
                spread += np.float32(term.weight) * dose_uncertainty(result, dose, target) if term.weight else 0
            else:
                image, said = _on_reference(dose, target), notes_of(dose)
        total += np.float32(term.weight) * sitk.GetArrayViewFromImage(image)
        notes += [f"Dose {number}: {note}" for note in said]

    for name, values, is_error in ((output, total, False), (uncertainty, spread, True)):
        if name and scan and is_dicom_name(Path(name)):
            # An RT Dose holds no NaN. Where nothing is known, all of the dose is in doubt.
            known = target.image(np.where(np.isnan(values), total, values))
            _write_dicom(known, Path(name), scan, results, headers, is_error)
        elif name:
            write_image(target.image(values), name, compress=True)
    verdict = max((each.verdict for each in results), key=lambda each: Verdict(each).severity)
    return AccumulatedDose(target.image(total), target.image(spread), verdict, list(dict.fromkeys(notes)))


def for_each[Value](count: int, values: Sequence[Value], name: str, of: str) -> list[Value]:
    """One of the `values` for each of `count` things, or the only one for all. `name` and `of` are for the refusal."""
    if len(values) not in (1, count):
        raise InputError(f"{name}: got {len(values)} for {count} {of}; give one for each, or one for all")
    return list(values) * (count // len(values))


def _checked_results(terms: Sequence[DoseTerm]) -> list[Result]:
    """Open the results, with their records alone, and refuse terms that cannot be summed."""
    for term in terms:
        if not (isinstance(term.weight, Real) and 0 <= term.weight < math.inf):
            raise InputError(f"weights: got {term.weight!r}; give numbers of 0 or more")
    results = [Result.of(term.result) for term in terms if term.result]
    if not results:
        raise InputError("results: none was given; give at least one, with the dose on its moving side")
    for term in terms:
        if term.result and not is_same_description(
            *(each.record["inputs"]["fixed"] for each in (results[0], Result.of(term.result)))
        ):
            with naming_input("result", term.result):
                raise InputError("its fixed image is not that of the first result; register all scans to one reference")
    return results


def _read(source: ImageSource, role: str) -> tuple[sitk.Image, "Dataset | None"]:
    """A dose in Gy, and its header if it is DICOM."""
    with naming_input(role, source):
        if isinstance(source, str | os.PathLike) and is_dicom_source(Path(source)):
            dose, header = read_dose(source), read_dataset(files_of_kind(Path(source), "dose")[0])
            if text_of(header.get("DoseUnits")).upper() != "GY":
                raise InputError("it is a relative dose, which cannot be summed; export it in Gy")
            return dose, header
    dose = sitk.Cast(load_image(source, role, allow_constant=True), sitk.sitkFloat32)
    with naming_input(role, source):
        check_dose_values(dose)
    return dose, None


def _check_header(
    header: "Dataset", first: "Dataset", role: str, result: Result | None, scan: "Scan | None", identity: DicomIdentity
) -> list[str]:
    """Refuse a dose whose `header` does not go with the `first` dose's, or with the fixed `scan`. Returns warnings."""
    identity.check_patient(header, scan.headers[0] if scan else first, role)
    kind, first_kind = (text_of(each.get("DoseType")) for each in (header, first))
    if kind != first_kind or kind == "ERROR":
        raise InputError(f"{role}: its type is {kind!r}; give doses that are all PHYSICAL or all EFFECTIVE")
    frame_of_reference = text_of(header.get("FrameOfReferenceUID"))
    if scan and result:
        return identity.check_frame(
            Side.MOVING, identity.scan_if_named(result, Side.MOVING), scan, frame_of_reference, role
        )
    if scan and frame_of_reference != scan.frame_of_reference:
        raise InputError(f"{role}: it is not in the fixed scan's frame of reference; give it with its result")
    return []


def _on_reference(dose: sitk.Image, target: Grid) -> sitk.Image:
    image = resample(dose, target, fill=0)
    if sitk.GetArrayViewFromImage(dose).any() and not sitk.GetArrayViewFromImage(image).any():
        raise InputError("all of it lies outside the reference; if it is of another scan, give it with its result")
    return image


def _write_dicom(
    image: sitk.Image, path: Path, scan: "Scan", results: list[Result], headers: list["Dataset"], is_error: bool
) -> None:
    from neuralreg.io.dicom_export.dose import write_dose

    description = series_description("UNCERTAINTY of the summed dose" if is_error else "Summed dose", results)
    is_rigid = all(is_rigid_result(each.with_parts()) for each in results)  # copies, which let go of their fields
    with atomic_write(path) as scratch:
        write_dose(image, scratch, scan, description, headers, is_rigid=is_rigid, is_error=is_error)
