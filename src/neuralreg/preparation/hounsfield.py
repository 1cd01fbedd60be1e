"""Recognising a CT by its values, and how it stores Hounsfield units (HU)."""

from dataclasses import dataclass

import numpy as np

AIR_HU = -1000.0
_SOFT_TISSUE_HU = 40.0
_PADDING_BELOW_HU = -1100.0
_PADDING_IN_NOISE_BELOW_HU = -1900.0


@dataclass(frozen=True)
class Storage:
    water: float
    """The stored value of 0 HU."""
    hu_per_value: float = 1.0

    def to_hounsfield(self, values: np.ndarray) -> np.ndarray:
        return (values - self.water) * self.hu_per_value

    def value_of(self, hounsfield: float) -> float:
        return self.water + hounsfield / self.hu_per_value


def find_storage(values: np.ndarray, means: np.ndarray) -> Storage | None:
    """How a CT is stored, or None for another image.

    Both are samples of the image: `values` of its voxels, and `means` [k, j, i] of small blocks, with less noise.
    """
    if _has_air_and_tissue(values) or _has_air_and_tissue(means):
        return Storage(0.0)
    shifted = Storage(1024.0)
    hounsfield = shifted.to_hounsfield(means)
    has_air = _share(hounsfield, -1100, -600) > max(0.01, 1.5 * _share(hounsfield, -600, -350))
    is_like_ct = has_air and _has_tissue_peak(hounsfield)
    if is_like_ct and (_share(hounsfield, 500, np.inf) > 0.001 or _is_chest(hounsfield)):
        return shifted
    # A rescaled CT has lost its units, so only a chest gives enough evidence. Its lowest value may be padding.
    for unpadded in means.ravel(), means[means > means.min()]:
        if storage := _calibrated(unpadded):
            hounsfield = storage.to_hounsfield(means)
            if _has_tissue_peak(hounsfield) and _is_chest(hounsfield):
                return storage
    return None


def padding_limit_hu(hounsfield: np.ndarray) -> float:
    """The value below which a CT holds no data. In a noisy scan, air itself reaches far below -1000 HU."""
    tail = hounsfield[(hounsfield > -1300) & (hounsfield < _PADDING_BELOW_HU)]
    # Padding is constant, and where it was blended with air it is spread evenly.
    least_share = max(0.01 * _share(hounsfield, _PADDING_BELOW_HU, -600), 3 * _share(hounsfield, -1900, -1700))
    is_noisy = tail.size > least_share * hounsfield.size and np.ptp(np.quantile(tail, [0.1, 0.9])) > 0
    return _PADDING_IN_NOISE_BELOW_HU if is_noisy else _PADDING_BELOW_HU


def _share(values: np.ndarray, low: float, high: float) -> float:
    return np.count_nonzero((values >= low) & (values <= high)) / values.size


def _has_air_and_tissue(hounsfield: np.ndarray) -> bool:
    air = _share(hounsfield, _PADDING_BELOW_HU, -600)
    below_air = _share(hounsfield, -1900, _PADDING_BELOW_HU - 1)
    return air > 0.01 and below_air < air / 4 and _share(hounsfield, -400, 200) > 0.01


def _has_tissue_peak(hounsfield: np.ndarray) -> bool:
    """Whether most of what is denser than lung lies in the narrow band of fat and muscle, as in no MR."""
    tissue = hounsfield[hounsfield > -600]
    if tissue.size < 0.03 * hounsfield.size:
        return False
    band = _share(tissue, -150, 100)
    # An MR fades out to both sides. A CT has only mixed voxels there, and some bone.
    return band > 0.5 and _share(tissue, -350, -180) < 0.22 * band and _share(tissue, 130, 300) < 0.33 * band


def _is_chest(hounsfield: np.ndarray) -> bool:
    return _has_fat_beside_muscle(hounsfield) and _has_lungs(hounsfield)


def _has_fat_beside_muscle(hounsfield: np.ndarray) -> bool:
    """Whether fat shows just below muscle. Without it, a T1's fat and muscle would pass for tissue and lung."""
    fat, between, muscle = (
        [_share(hounsfield, centre - 20, centre + 20) for centre in centres]
        for centres in (range(-140, -60, 10), range(-60, 10, 10), range(20, 70, 10))
    )
    has_valley = min(between) < 0.8 * min(max(fat), max(muscle))
    # In a lean patient, fat is only a step up from nothing. Then bone must bear it out.
    has_step = max(fat) > 5 * _share(hounsfield, -240, -200) and _share(hounsfield, 140, np.inf) >= 0.1 * max(muscle)
    return max(fat) > 0.1 * max(muscle) and (has_valley or has_step)


def _has_lungs(hounsfield: np.ndarray) -> bool:
    """Whether much lies between tissue that is darker than any of it, yet denser than air."""
    tissue = hounsfield > -200
    sides = sum(
        np.logical_or.accumulate(tissue, axis) & np.flip(np.logical_or.accumulate(np.flip(tissue, axis), axis), axis)
        for axis in range(3)
    )
    inside = hounsfield[sides >= 2]
    lung = _share(inside, -950, -600) if inside.size else 0
    return lung > 0.07 and lung > 1.5 * _share(inside, -600, -250)


def _calibrated(values: np.ndarray) -> Storage | None:
    """The storage that makes air of the darkest values, and muscle of the brightest large peak."""
    if not values.size:
        return None
    low, high = np.quantile(values, [0.005, 0.99]).tolist()
    if low == high:
        return None
    counts, edges = np.histogram(values.astype(float), 120, (low, high))
    counts = np.convolve(counts[:-1], [1, 2, 3, 2, 1], "same")  # the last bin holds whatever was clipped
    counts[:40] = 0
    is_peak = (counts >= np.roll(counts, 1)) & (counts >= np.roll(counts, -1)) & (counts > 0.35 * counts.max())
    if not is_peak.any():
        return None
    muscle = float(edges[np.flatnonzero(is_peak)[-1] :][:2].mean())
    air = float(np.median(values[(values >= low) & (values < low + 0.05 * (muscle - low))]))
    hu_per_value = (_SOFT_TISSUE_HU - AIR_HU) / (muscle - air)
    return Storage(air - AIR_HU / hu_per_value, hu_per_value)
