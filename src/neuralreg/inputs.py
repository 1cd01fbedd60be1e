"""Every input of a pair's registration.

The Python keywords, the command line, a manifest's columns, the loading and hashing, and Slicer's console and worker
all follow from this table. A new input of a known kind needs a row here, and the code that uses it.
"""

from dataclasses import dataclass
from enum import Enum, auto

SIDES = "fixed", "moving"


class Kind(Enum):
    IMAGE = auto()
    IMAGES = auto()
    """One image or a list of them."""
    MASK = auto()
    EXCLUSION = auto()
    """A mask that may be empty."""
    LABELS = auto()
    STRUCTURES = auto()
    """A dictionary of masks, keyed by name."""
    POINTS = auto()
    TRANSFORM = auto()
    RESULT = auto()
    FILE = auto()
    TEXT = auto()


@dataclass(frozen=True)
class Input:
    role: str
    """Its keyword for `register`. An engine may have its own words for "fixed" and "moving"."""
    kind: Kind
    noun: str
    """What messages call it, after the name of its side if it has one."""
    help: str
    mends: bool = False
    """Whether it is one of the guides, which mend a result."""

    @property
    def side(self) -> str | None:
        """ "fixed" or "moving" for an input that each image has, and otherwise None."""
        first_word = self.role.partition("_")[0]
        return first_word if first_word in SIDES else None

    @property
    def counterpart(self) -> str:
        """The role of the same input on the other side."""
        return SIDES[self.side == "fixed"] + self.role.removeprefix(self.side or "")


def _for_each_side(suffix: str, kind: Kind, noun: str, help: str, mends: bool = False) -> tuple[Input, ...]:
    return tuple(Input(f"{side}_{suffix}", kind, noun, help, mends) for side in SIDES)


SHARED_INPUTS = (
    Input("fixed", Kind.IMAGE, "image", "The image that stays in place."),
    Input("moving", Kind.IMAGE, "image", "The image that is aligned with the other."),
    *_for_each_side("mask", Kind.MASK, "mask", "The region to register, on any grid. RS.dcm#NAME picks a structure."),
    *_for_each_side("exclude", Kind.EXCLUSION, "region to leave out", "A region to leave out, on any grid."),
    *_for_each_side("landmarks", Kind.POINTS, "landmarks", "Points that measure the error. They never steer the fit."),
    Input(
        "landmark_space", Kind.TEXT, "space", "lps, ras, voxel0 or voxel1, for point files that do not state theirs."
    ),
    *_for_each_side("labels", Kind.LABELS, "labels", "A label map that measures Dice and surface distance."),
    Input("structures", Kind.STRUCTURES, "structure", "Named masks on the moving image to report on."),
    *_for_each_side("series", Kind.TEXT, "series", "Which series to take from a DICOM folder that holds several."),
    Input("initial", Kind.TRANSFORM, "initial transform", "A transform from fixed to moving points to start from."),
    *_for_each_side("guides", Kind.POINTS, "guides", "Points that steer the result. They never measure it.", True),
    *_for_each_side("guide_structures", Kind.LABELS, "guide structures", "Labels to bring onto their partners.", True),
    *_for_each_side("rigid", Kind.MASK, "rigid structure", "A mask, each separate piece of which stays rigid.", True),
    Input("refine", Kind.RESULT, "result to refine", "A result for these images to mend by guides, with no new fit."),
)

BRAIN_SHIFT_INPUTS = (
    Input("landmarks", Kind.FILE, "landmarks", "An MNI .tag file with both lists: MR first, then ultrasound."),
    Input("more_mr", Kind.IMAGES, "further MR", "Another contrast of the same head, aligned with MR. Repeatable."),
    Input("earlier_us", Kind.IMAGE, "earlier US image", "For a sweep after resection began: an earlier one."),
    Input("earlier_result", Kind.RESULT, "earlier result", "That earlier sweep's result, for the same MR."),
    Input("weights", Kind.FILE, "weights", "Weights from `neuralreg train`, in place of the shipped ones."),
)
