"""The units of length that file headers name."""

from collections.abc import Iterable

import SimpleITK as sitk

from neuralreg.errors import InputError

_NAMES_BY_MM = {
    1e-6: ("nm", "nanometer", "nanometre"),
    1e-3: ("um", "µm", "μm", "micron", "micrometer", "micrometre"),
    # A file that names no real unit is taken to be in mm, as everywhere in ITK.
    1.0: ("mm", "millimeter", "millimetre", "", "?", "unknown", "pixel", "voxel"),
    10.0: ("cm", "centimeter", "centimetre"),
    25.4: ("in", "inch", "inches"),
    1000.0: ("m", "meter", "metre"),
}


def mm_per_unit(names: Iterable[str]) -> float:
    """The length in mm of the one unit that a header `names` for its spatial axes. 1 if it names none."""
    lengths = {_length_mm(name) for name in names} or {1.0}
    if len(lengths) > 1:
        raise InputError("its axes have different units of length; save it in mm")
    return lengths.pop()


def in_mm(image: sitk.Image, unit_mm: float) -> sitk.Image:
    """Rescale the spacing and origin of an `image` whose unit is `unit_mm` long, in place, and return it."""
    for get, put in (image.GetSpacing, image.SetSpacing), (image.GetOrigin, image.SetOrigin):
        put([value * unit_mm for value in get()[:3]] + list(get()[3:]))
    return image


def _length_mm(name: str) -> float:
    word = name.strip().lower()
    for length, names in _NAMES_BY_MM.items():
        if word in names or (len(word) > 3 and word.removesuffix("s") in names):
            return length
    raise InputError(f"its unit of length, {name[:20]!r}, is unknown; save it in mm")
