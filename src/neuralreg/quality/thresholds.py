"""Every threshold of the verdict, with the evidence for it. Imports without torch.

"The spoiled runs" are those of `Testing/benchmarks/trust.py` and `brain_shift.py verdicts`, beside the benchmark
pairs as they are. Shares run from 0 to 1.
"""

from dataclasses import dataclass
from math import inf

from neuralreg.preparation.profiles import AROUND_LUNGS, GENERAL, LUNGS
from neuralreg.quality.verdict import Concern, Threshold, Verdict

_PART, _SIZE, _TWO_PEOPLE = Concern.PART, Concern.SIZE, Concern.TWO_PEOPLE
_DISAGREE = "The two directions of the fit disagree by {mm:.1f} mm on average in {part}."
_MIRRORED = "The images match better if one is mirrored: check left and right in their headers."
_MISMATCH = "Structures do not line up in {value:.0%} of {part}."


@dataclass(frozen=True)
class ProfileThresholds:
    uncertainty: Threshold
    """The mean raw uncertainty, in voxels."""
    mismatch: Threshold
    """The share of neighbourhoods whose edges do not line up."""
    tolerance_voxels: float
    """The mean landmark error that a good result stays under, in units of `Scale.resolution_mm`."""


# The error bound finds local faults, so these lie above what noise and streaks do to one person's scans, and below two
# people's. A lung deforms smoothly and is full of detail. Elsewhere organs slide, and even a good fit is less sure.
_SLIDING_ORGANS = ProfileThresholds(
    Threshold(1.0, 3.0, _DISAGREE, _TWO_PEOPLE), Threshold(0.45, 0.75, _MISMATCH, _TWO_PEOPLE), 1.5
)
FOR_PROFILE = {
    LUNGS: ProfileThresholds(
        Threshold(0.6, 1.5, _DISAGREE, _TWO_PEOPLE), Threshold(0.4, 0.6, _MISMATCH, _TWO_PEOPLE), 1.0
    ),
    AROUND_LUNGS: _SLIDING_ORGANS,
    GENERAL: _SLIDING_ORGANS,
}

# Any INR fit.
OVERLAP = Threshold(0.5, 0.25, "Only {value:.0%} of {part} lies within the moving image.", _PART)  # the spoiled runs
# Two people's mirror images can match a little better by chance.
MAYBE_MIRRORED = Threshold(1.08, inf, _MIRRORED, _TWO_PEOPLE)
# The share of errors that is expected over the default tolerance. Clean 4DCT lungs reach 2.4%.
DOUBTFUL_LUNGS = Threshold(0.03, inf, "The error may exceed {mm:.2g} mm in {over:.0%} of the lungs.", _PART)
# Clean benchmark scans reach 1.5, and those with faint streaks 2.1. Lungs with a slab from another phase start at 2.6.
SLICE_BREAK = Threshold(
    2.3,
    inf,
    "The {side} image breaks between two slices, as from a wrongly sorted 4DCT, a sudden move or strong streaks.",
    _PART,
)
STEPS = Threshold(60, 0, "{value} steps are too few for the fit to settle.")  # the spoiled runs
# A chest CT against a copy made to look like an MR passed every other check, with 3.8 mm left in the lungs.
UNMATCHED_LUNGS = Threshold(0, inf, "Only one image shows lungs as a CT does, so they may not line up.")

# Brain shift. The first three and the overlap were set on the spoiled runs, which come from three patients.
POSE_LEAD = Threshold(1.35, 1.12, "Another position of the sweep fits the MR almost as well.")
FEATURE_AGREEMENT = Threshold(0.29, 0.15, "The sweep shows little that can be found in the MR.")
SHIFT = Threshold(0.9, 2, "The sweep moved {mm:.0f} mm, to the edge of the search.")  # in reaches of the search
SWEEP_OVERLAP = Threshold(0.5, 0.2, "Only {value:.0%} of the sweep lies within the MR.", _PART)
EARLIER_VERDICT = Threshold(0, 2, "The earlier sweep's result, on which this builds, was not ok.")  # its severity
SWEEP_TOLERANCE_MM = 3.0  # the benchmark pairs end at 1.1 to 2.8 mm

# Any transform. The first was set on the spoiled runs; the others are what a result promises.
REPAIRED = Threshold(0.03, 0.1, "The fit folded tissue, and was smoothed in {value:.0%} of the region.", _PART)
FOLDED = Threshold(0, 1e-9, "The transform folds tissue onto itself.")
INVERSE = Threshold(0.1, 0.5, "The inverse transform is off by {mm:.2g} mm on average.", _PART)  # in resolutions

# The error bound against the tolerance.
TOLERANCE_RESOLUTIONS = 2.5
"""The default tolerance, in units of `Scale.resolution_mm`: 5 mm for a chest or a sweep."""
TWO_PEOPLE_TOLERANCES = 4.0
"""Between two people, the default is this many times as wide."""
PLACE_SHARE, PLACE_THICKNESS = 0.005, 0.05
"""The errors over the tolerance that a doubtful place is expected to hold, as a share of the region, and its least
thickness, in cube roots of the region's volume. The spoiled runs that went wrong start just over this share."""
CHEST_PLACE_SHARE = 0.05
"""The bound is wide under a diaphragm that slides, so clean chests reach over 4%. The lungs have their own check."""
LINEAR_PLACE_SHARE = 0.025
"""The motion that a rigid or affine model leaves out has a check of its own, too."""
SWEEP_PLACE_SHARE = 0.0001
"""A sweep's bound is nearly even, and rises only for a reason, so far less makes a place."""
SMALLER_PLACES = 10
"""A result that is flagged for another reason lists places that are this many times smaller."""
STRUCTURE_OVER = Threshold(
    0.25, inf, "The error may exceed the tolerance of {mm:g} mm in {value:.0%} of {name}.", _PART
)
BOUND_RAISE = {Verdict.REVIEW: 5.0, Verdict.FAILED: 15.0}
"""What is added to the whole bound when a check doubts the run as a whole, in units of `Scale.resolution_mm`."""

# What tells two people from one, beside the other checks with that concern.
SIZE_CHANGE = Threshold(0.15, inf, "The anatomy differs in size by {value:.0%} along one direction.", _SIZE)
VOLUME_CHANGE = Threshold(0.15, inf, "{value:.0%} of the region is halved or doubled in volume, or more.", _SIZE)
MAY_BE_TWO_PEOPLE = (
    "These may be scans of two people: check that they belong together. "
    "If two people are meant, give --different-subjects (in Slicer, Different subjects)."
)

# What the user gave to measure with. These are judgements, not fits to data. Distances are in tolerances.
OUTSIDE = Threshold(0.5, inf, "{value:.0%} of {name} lies outside the region that was registered.", _PART)
LANDMARK_ERROR = Threshold(1, 2, "The landmarks remain {mm:.1f} mm apart on average.", _PART)
LANDMARKS_OVER = Threshold(0, inf, "The mean landmark error exceeds the tolerance of {mm:g} mm.", _PART)
LANDMARK_LOSS = Threshold(
    0.25, inf, "The landmarks went from {before:.1f} mm apart on average to {after:.1f} mm.", _PART
)
LANDMARKS_SPOILED = Threshold(
    0.1, inf, "{value:.0%} of the landmarks end over {mm:.0f} mm further apart than they began.", _PART
)
MEAN_DICE_LOSS = Threshold(
    0.05, 0.3, "The labels overlap less than they did: Dice {before:.2f} fell to {after:.2f}.", _PART
)
DICE_LOSS = Threshold(
    0.1, inf, "Label {label} overlaps less than it did: Dice {before:.2f} fell to {after:.2f}.", _PART
)

# What the user gave to steer with. These too are judgements. The first three count guides.
GUIDE_FINDINGS = {
    "contradicts": Threshold(0, inf, "The images lined up better before these guides were followed: {labels}.", _PART),
    "folds": Threshold(0, inf, "These guides would fold tissue, and were not followed: {labels}.", _PART),
    "missed": Threshold(0, inf, "The result could not be brought to these guides: {labels}.", _PART),
}
GUIDE_DICE = Threshold(
    0.9, -inf, "The outlines of guide structure {name} overlap with a Dice of only {value:.2f}.", _PART
)
NOT_RIGID = Threshold(0.25, inf, "A structure that should be rigid is bent by up to {mm:.1f} mm.", _PART)  # in voxels

# The rigid and affine models, set between real heads, breathing chests, mirrored scans and unrelated pairs.
# `Testing/benchmarks/linear_starts.py` checks that no wrong pose is `ok`.
MIRRORED = Threshold(1.08, 1.2, _MIRRORED)
STRUCTURE_AGREEMENT = Threshold(0.6, 0.4, "The images show little of the same anatomy in this position.")
LOST = Threshold(0.55, 0.6, "No position lines the images up.")  # the rival's share times the mismatched share
RIVAL = Threshold(0.8, inf, "Another position fits almost as well.")
LEFT_OUT_MOTION = Threshold(  # in tolerances
    1, inf, "Parts of the anatomy differ by {mm:.2g} mm or more, which the {model} model cannot follow.", _PART
)
LINEAR_MISMATCH = Threshold(0.3, inf, _MISMATCH, _TWO_PEOPLE)
LINEAR_UNCERTAINTY = Threshold(0.7, inf, _DISAGREE, _TWO_PEOPLE)  # in resolutions
LINEAR_OVERLAP = Threshold(0.35, 0.1, "The images share only {value:.0%} of the smaller one's region.", _PART)
LINEAR_TOLERANCE_VOXELS = 1.5
