"""What a DICOM slice says about its place in a breathing or cardiac cycle.

Classic CT has no tag for it, so most scanners write it into the series description.
"""

import re
from typing import NamedTuple

from neuralreg.io.dicom.slices import Slice

_NUMBER = r"(?<![\d.])(\d{1,3}(?:\.\d+)?)"
_PERCENT = _NUMBER + r"[ _]*%"
_SIDE = r"(?<![a-z])(in|ex)(?:sp|p|h|hale|spiration|piration|halation)?(?![a-z])"
# The strength of GE's iterative reconstruction, and the span of a multi-phase series or of an average.
_NO_PHASE = re.compile(rf"asir[ _-]*v?[ _-]*{_PERCENT}|{_NUMBER} *% *(?:->?|to) *{_PERCENT}", re.IGNORECASE)
_SPAN = re.compile(r"(?<![\w.])\d{1,2} ?- ?\d{1,3} *%")
_PROJECTION = re.compile(
    r"(?<![a-z])(?:av(?:g|e|erage|eraged)|mean|aip|t?mip|(?:avg|ave|t?max|t?min)[ _-]?ip)(?![a-z])", re.IGNORECASE
)
_PROJECTED_TYPES = {"AVERAGE", "MEAN", "MAXIMUM", "MINIMUM", "MAX_IP", "MIN_IP", "MIP", "MINIP"}


class Phase(NamedTuple):
    """A place in a breathing or cardiac cycle. Phases sort in the order in which they happen."""

    side: int
    """0 if `progress` is a percentage of the cycle's time; 1 (in) or 2 (out) if it is one of the breath's depth."""
    progress: float

    @property
    def label(self) -> str:
        return f"{abs(self.progress):g}%{('', ' In', ' Ex')[self.side]}"


def stated_phase(image: Slice) -> Phase | None:
    """The breathing or cardiac phase that the tags of `image` state, if any."""
    tags = image.tags
    for name in "respiratory phase", "cardiac phase":
        if re.fullmatch(_NUMBER, tags[name]):
            return Phase(0, float(tags[name]))
    # Siemens' cardiac CT, as in TP30PC0965.
    if found := re.match(r"TP(\d+)PC\d", tags["scan options"]):
        return Phase(0, float(found[1]))
    return phase_in(tags["description"]) or phase_in(tags["comments"])


def phase_in(text: str) -> Phase | None:
    """The one phase that `text` names, as in "Gated, 30.0%", "T=30%,PR=25% - 34%" or "75% Ex", or else None."""
    if target := re.search(rf"(?<![A-Za-z])T={_PERCENT}", text):
        return Phase(0, float(target[1]))
    text = _NO_PHASE.sub("", text).lower()
    percents = {float(each) for each in re.findall(_PERCENT, text)}
    if len(percents) != 1 or max(percents) > 100 or _SPAN.search(text):
        return None
    (percent,) = percents
    if side := re.search(rf"%[ _]*{_SIDE}", text) or re.search(rf"{_SIDE}[ _]*{_PERCENT}", text):
        return Phase(1, percent) if side[1] == "in" else Phase(2, -percent)
    return Phase(0, percent)


def description_stem(image: Slice) -> str:
    """The series description of `image`, without the parts that change from phase to phase."""
    return re.sub(rf"{_SIDE}|[\W\d_]", "", image.tags["description"].lower())


def is_projection(image: Slice) -> bool:
    """Whether `image` is an average, a maximum or a minimum over the phases."""
    types = image.tags["image type"].split("\\")
    return bool(_PROJECTION.search(image.tags["description"]) or _PROJECTED_TYPES.intersection(types))
