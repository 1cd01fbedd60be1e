"""`report.html`: a result for a clinician, in one file that opens offline. Imports without torch."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from neuralreg.engines import engine_named
from neuralreg.geometry.content_hash import InputDescription
from neuralreg.inputs import SIDES
from neuralreg.quality import bound_wording, wording
from neuralreg.quality.maps import values_at
from neuralreg.quality.record import Record, Structure, as_plain_json, summarise_errors, without_list_names
from neuralreg.quality.review import Review
from neuralreg.report.charts import Chart, Line
from neuralreg.report.pages import write_page
from neuralreg.report.quantities import Lengths, mean_dice
from neuralreg.report.viewer import Viewer
from neuralreg.report.views import Reportable, Views

_MOST_LANDMARKS = 1000
_MOST_PLACES = 5
_NOTABLY_OUTSIDE = 0.05
_IN_TABLES = "Label ", "Structure: "
_CHOICES = ("similarity", "prealigned", "later_sweep", "retried")


def write_report(result: Reportable, path: str | os.PathLike[str], review: Review | None) -> None:
    record = result.record.copy()
    if errors := result.landmark_errors:
        # Landmarks can be moved after a registration, and the summary must agree with the table.
        now = summarise_errors(errors)
        record["landmarks"] = {**(record["landmarks"] or now), **now}
    record = as_plain_json(record)
    qc, engine = record["qc"], engine_named(record["engine"])
    places = [each for each in qc.get("uncertain_regions") or () if None not in each["position_mm"]]
    structures = sorted(qc.get("structures") or (), key=_doubt, reverse=True)
    voxel_mm = qc.get("voxel_mm") or float(np.prod(result.warped.GetSpacing()) ** (1 / 3))
    views = Views(result, places[:_MOST_PLACES], structures, voxel_mm)
    write_page(
        path,
        "report.html",
        record=record,
        review=review,
        wording=wording,
        mm=Lengths(voxel_mm),
        volume=wording.volume,
        bound_wording=bound_wording,
        report_title=engine.report_title,
        **engine.nouns,
        places=places,
        notably_outside=_NOTABLY_OUTSIDE,
        structures=structures,
        views=views,
        viewer=Viewer(views, engine.nouns, Lengths(voxel_mm)),
        landmarks=_landmarks(result),
        labels=sorted(qc.get("labels") or (), key=lambda each: each["dice_after"] or 0),
        dice=mean_dice(qc),
        measurements=[row for row in wording.measurement_rows(record) if not row[0].startswith(_IN_TABLES)],
        described={side: _describe_grid(record["inputs"][side]) for side in SIDES},
        provenance=_provenance_rows(record),
    )


def _doubt(structure: Structure) -> tuple[bool, float]:
    is_outside = (structure["outside_share"] or 0) >= _NOTABLY_OUTSIDE
    return is_outside or structure.get("within_tolerance") is False, structure["mean_error_bound_mm"] or 0


def _landmarks(result: Reportable) -> dict[str, Any] | None:
    """The worst pairs, worst first, and their chart."""
    errors = result.landmark_errors
    if errors is None:
        return None
    before, after, bounds = errors.before_mm, errors.after_mm, values_at(result.error_bound, errors.fixed_mm)
    shown = without_list_names(errors.labels)
    rows = [
        {
            "number": at + 1,
            "label": shown[errors.labels[at]],
            "before": float(before[at]),
            "after": float(after[at]),
            "bound": float(bounds[at]),
        }
        for at in np.argsort(-np.nan_to_num(after, nan=np.inf), kind="stable")[:_MOST_LANDMARKS].tolist()
    ]
    drawn = np.sort([row["number"] for row in rows])
    lines = [Line(name, drawn, each[drawn - 1], joined=False) for name, each in (("After", after), ("Before", before))]
    return {
        "rows": rows,
        "count": len(after),
        "chart": Chart("Error at each landmark, mm", "Landmark number", lines, width=800).svg(),
        "worsened": round(after.mean(), 2) > round(before.mean(), 2),
        "with_bound": int(np.isfinite(bounds).sum()),
        "within_bound": int((after <= bounds).sum()),
    }


def _provenance_rows(record: Record) -> list[tuple[str, str]]:
    def listed(values: Mapping[str, Any]) -> str:
        return ", ".join(f"{name.replace('_', ' ')}: {_in_words(value)}" for name, value in values.items())

    choices = {key: value for key, value in record.items() if key in _CHOICES}
    rows = [
        ("Settings", listed(record["settings"])),
        ("Chosen while running", listed(choices)),
        ("Registered region", listed(record.get("region", {}))),
        ("Seed", _in_words(record.get("seed"))),
        ("Device", _in_words(record.get("device"))),
    ]
    if weights := record.get("weights"):
        rows.append(("Weights", f"{'shipped' if weights['shipped'] else 'own'}, hash {weights['sha256'][:12]}"))
    rows += [(f"Input: {name.replace('_', ' ')}", _describe_input(each)) for name, each in record["inputs"].items()]
    return [*rows, ("Versions", listed(record.get("versions", {})))]


def _in_words(value: object) -> str:
    return "not set" if value is None else ("no", "yes")[value] if isinstance(value, bool) else str(value)


def _describe_input(description: InputDescription) -> str:
    if "size" in description:
        kind = _describe_grid(description)
    else:
        kind = "linear transform" if description["linear"] else "deformable transform"
    return f"{kind}, hash {description['sha256'][:12]}"


def _describe_grid(description: InputDescription) -> str:
    size, spacing = map(str, description["size"]), (f"{each:.3g}" for each in description["spacing_mm"])
    return f"{' × '.join(size)} voxels of {' × '.join(spacing)} mm"
