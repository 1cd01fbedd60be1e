"""`report.html`: a result for a clinician, in one file that opens offline. Imports without torch."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from neuralreg.quality import wording
from neuralreg.quality.review import Review
from neuralreg.report.charts import Chart, Line
from neuralreg.report.pages import write_page
from neuralreg.report.views import Views
from neuralreg.results.recording import as_plain_json, summarise_errors, without_list_names

if TYPE_CHECKING:
    from neuralreg.results.result import Result

_MOST_LANDMARKS = 1000
_CHOICES = ("similarity", "prealigned", "later_sweep", "retried")


def write_report(result: "Result", path: str | os.PathLike[str], review: Review | None) -> None:
    record = dict(result.record)
    if errors := result.landmark_errors:
        # Landmarks can be moved after a registration, and the summary must agree with the table.
        record["landmarks"] = {**(record["landmarks"] or {}), **summarise_errors(errors)}
    record = as_plain_json(record)
    regions = [each for each in record["qc"].get("uncertain_regions") or () if None not in each["position_mm"]]
    is_brain_shift = record["engine"] == "brainshift"
    write_page(
        path,
        "report.html",
        record=record,
        review=review,
        wording=wording,
        is_brain_shift=is_brain_shift,
        fixed="ultrasound" if is_brain_shift else "fixed image",
        moving="MR" if is_brain_shift else "moving image",
        regions=regions,
        views=Views(result, np.array(regions[0]["position_mm"]) if regions else None),
        landmarks=_landmarks(result),
        provenance=_provenance_rows(record),
    )


def _landmarks(result: "Result") -> dict[str, Any] | None:
    """The worst pairs, worst first, and their chart."""
    errors = result.landmark_errors
    if errors is None:
        return None
    before, after, bounds = errors.before_mm, errors.after_mm, result.error_bound_at(errors.fixed_mm)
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


def _provenance_rows(record: dict[str, Any]) -> list[tuple[str, str]]:
    def listed(values: dict[str, Any]) -> str:
        return ", ".join(f"{name.replace('_', ' ')}: {_spoken(value)}" for name, value in values.items())

    choices = {key: value for key, value in record.items() if key in _CHOICES}
    rows = [
        ("Settings", listed(record["settings"])),
        ("Chosen while running", listed(choices)),
        ("Registered region", listed(record.get("region", {}))),
        ("Seed", _spoken(record.get("seed"))),
        ("Device", _spoken(record.get("device"))),
    ]
    if weights := record.get("weights"):
        rows.append(("Weights", f"{'shipped' if weights['shipped'] else 'own'}, hash {weights['sha256'][:12]}"))
    rows += [(f"Input: {name.replace('_', ' ')}", _describe_input(each)) for name, each in record["inputs"].items()]
    return [*rows, ("Versions", listed(record.get("versions", {})))]


def _spoken(value: object) -> str:
    return "not set" if value is None else ("no", "yes")[value] if isinstance(value, bool) else str(value)


def _describe_input(description: dict[str, Any]) -> str:
    if "size" in description:
        size, spacing = map(str, description["size"]), (f"{each:.3g}" for each in description["spacing_mm"])
        kind = f"{' × '.join(size)} voxels of {' × '.join(spacing)} mm"
    else:
        kind = "linear transform" if description["linear"] else "deformable transform"
    return f"{kind}, hash {description['sha256'][:12]}"
