"""The roles under which a result refers to its inputs and outputs. Saved scenes hold these names."""

from enum import StrEnum

from neuralreg_slicer.scene import STORE_CLASS

ERROR_BOUND_ROLE = "error_bound"
VOLUMES = ("fixed", "moving")
REGIONS = ("fixed_mask", "moving_mask", "fixed_exclude", "moving_exclude")
LABELS = ("fixed_labels", "moving_labels")
MASKS = (*REGIONS, *LABELS, "structures")
LANDMARKS = ("fixed_landmarks", "moving_landmarks")
MASK_CLASSES = ("vtkMRMLSegmentationNode", "vtkMRMLScalarVolumeNode")
NODE_CLASSES = {
    **dict.fromkeys(VOLUMES, ("vtkMRMLScalarVolumeNode",)),
    **dict.fromkeys(MASKS, MASK_CLASSES),
    **dict.fromkeys(LANDMARKS, ("vtkMRMLMarkupsNode",)),
    "initial": ("vtkMRMLTransformNode",),
    "earlier_result": (STORE_CLASS,),
}
"""Every node that can go into the registration of a pair."""


def shared_roles() -> list[str]:
    """The inputs that every engine takes."""
    return [role for role in NODE_CLASSES if role != "earlier_result"]


def side_of(role: str) -> str:
    """The image that an input belongs to."""
    return "fixed" if role.startswith("fixed") else "moving"


class Output(StrEnum):
    """The nodes that a run can be asked for. Each value is also the result's reference role for that node."""

    TRANSFORM = "transform"
    WARPED = "warped"
    UNCERTAINTY = "uncertainty"
    """The error bound comes with it."""
    LANDMARKS = "landmarks"
