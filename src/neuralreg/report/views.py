"""The pictures of a result, each kind in three planes."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.preparation.intensities import Intensities
from neuralreg.quality.record import Record
from neuralreg.quality.wording import shows_one_modality
from neuralreg.report import pictures, scales
from neuralreg.report.planes import Plane, highest_point, overview_planes, planes_through

_HEADROOM = 1.15
_LUNG_BELOW_HU, _LUNG_WHITE_HU = -500, 200
_LEAST_LUNG_SHARE = 0.1
_CLOSE_UP_SHARE = 0.4
_NARROWEST_CLOSE_UP_MM = 60.0


class Reportable(Protocol):
    """The parts of a result that its report shows."""

    record: Record
    fixed: sitk.Image
    moving: sitk.Image

    @property
    def fixed_to_moving(self) -> sitk.Transform: ...
    @property
    def uncertainty(self) -> sitk.Image: ...
    @property
    def error_bound(self) -> sitk.Image: ...
    @property
    def landmark_errors(self) -> LandmarkErrors | None: ...


@dataclass(frozen=True)
class Picture:
    plane: Plane
    uri: str

    @property
    def scale_bar_mm(self) -> int:
        return next((length for length in (200, 100, 50, 20, 10, 5, 2) if length < self.plane.width_mm / 4), 1)


class Views:
    """`overview` and `close_up` map a kind of picture to its three planes."""

    def __init__(self, result: Reportable, worst_mm: np.ndarray | None) -> None:
        self._result, record = result, result.record
        self.one_modality = shows_one_modality(record)
        self.bound_scale, self.uncertainty_scale = scales.ERROR_BOUND, scales.UNCERTAINTY
        self._intensities = {side: Intensities.of(getattr(result, side)) for side in ("fixed", "moving")}
        self._black = {side: each.background for side, each in self._intensities.items()}

        planes = overview_planes(result.error_bound)
        cuts = self._cut(planes, ("fixed", "before", "after", "bound", "uncertainty"))
        self._white = {
            "fixed": self._brightest(cuts, "fixed", "fixed"),
            "moving": self._brightest(cuts, "moving", "after"),
        }
        self.overview = self._draw(planes, cuts, ("before", "after", "bound", "uncertainty"))
        self.close_up = None
        if worst_mm is None:
            worst_mm = highest_point(result.error_bound)
        if worst_mm is not None:
            whole_mm = planes[0].width_mm
            planes = planes_through(worst_mm, max(_CLOSE_UP_SHARE * whole_mm, min(_NARROWEST_CLOSE_UP_MM, whole_mm)))
            cuts = self._cut(planes, ("fixed", "after", "bound"))
            self.close_up = self._draw(planes, cuts, ("fixed", "moved", "bound"))

    def _cut(self, planes: list[Plane], names: tuple[str, ...]) -> list[dict[str, np.ndarray]]:
        result, black = self._result, self._black
        cutters = {
            "fixed": partial(Plane.cut, image=result.fixed, fill=black["fixed"]),
            "before": partial(Plane.cut, image=result.moving, fill=black["moving"]),
            "after": partial(
                Plane.cut, image=result.moving, plane_to_image=result.fixed_to_moving, fill=black["moving"]
            ),
            "bound": partial(Plane.cut, image=result.error_bound, fill=np.nan, nearest=True),
            "uncertainty": partial(Plane.cut, image=result.uncertainty, fill=np.nan, nearest=True),
        }
        return [{name: cutters[name](plane) for name in names} for plane in planes]

    def _brightest(self, cuts: list[dict[str, np.ndarray]], side: str, kind: str) -> float:
        """Taken in the registered region. A chest CT gets a lung window, because bone would dim its vessels."""
        values, bound = (np.stack([cut[name] for cut in cuts]) for name in (kind, "bound"))
        finite = np.isfinite(values)
        chosen = next((values[where] for where in (finite & ~np.isnan(bound), finite) if where.any()), np.ones(1))
        white = self._black[side] + _HEADROOM * (float(np.quantile(chosen, 0.995)) - self._black[side])
        water = self._intensities[side].water
        if water is not None and np.mean(chosen < water + _LUNG_BELOW_HU) > _LEAST_LUNG_SHARE:
            return min(white, water + _LUNG_WHITE_HU)
        return white

    def _draw(
        self, planes: list[Plane], cuts: list[dict[str, np.ndarray]], kinds: tuple[str, ...]
    ) -> dict[str, list[Picture]]:
        return {
            kind: [
                Picture(plane, pictures.data_uri(self._paint(cut, kind)))
                for plane, cut in zip(planes, cuts, strict=True)
            ]
            for kind in kinds
        }

    def _paint(self, cut: dict[str, np.ndarray], kind: str) -> np.ndarray:
        fixed = pictures.windowed(cut["fixed"], self._black["fixed"], self._white["fixed"])
        if kind in ("bound", "uncertainty"):
            return pictures.map_over_grey(
                cut[kind], self.bound_scale if kind == "bound" else self.uncertainty_scale, fixed
            )
        moving = pictures.windowed(cut.get(kind, cut["after"]), self._black["moving"], self._white["moving"])
        if kind in ("fixed", "moved"):
            return (fixed if kind == "fixed" else moving)[None]
        return pictures.fusion(fixed, moving, self.one_modality)
