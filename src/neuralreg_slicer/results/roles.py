"""The roles under which a result refers to its inputs and outputs. Saved scenes hold these names."""

from enum import StrEnum

from neuralreg.engines import ENGINES
from neuralreg.inputs import SHARED_INPUTS, Kind
from neuralreg_slicer.scene import STORE_CLASS

ERROR_BOUND_ROLE = "error_bound"
LEFT_OUT_ROLE = "left_out"
VOLUMES = ("fixed", "moving")
MASK_KINDS = Kind.MASK, Kind.EXCLUSION, Kind.LABELS, Kind.STRUCTURES
MASK_CLASSES = ("vtkMRMLSegmentationNode", "vtkMRMLScalarVolumeNode")
_CLASSES = {
    **dict.fromkeys((Kind.IMAGE, Kind.IMAGES), ("vtkMRMLScalarVolumeNode",)),
    **dict.fromkeys(MASK_KINDS, MASK_CLASSES),
    Kind.POINTS: ("vtkMRMLMarkupsNode",),
    Kind.TRANSFORM: ("vtkMRMLTransformNode",),
    Kind.RESULT: (STORE_CLASS,),
}
KINDS = {each.role: each.kind for engine in ENGINES for each in engine.inputs}
REFINED_ROLE = "refine"
"""The run that a refined one went on from."""
GUIDE_ROLES = [each.role for each in SHARED_INPUTS if each.mends]
NODE_CLASSES = {
    role: _CLASSES[kind]
    for role, kind in KINDS.items()
    if kind in _CLASSES and role not in ("earlier_us", REFINED_ROLE)
}
"""Every node that can go into the registration of a pair. An earlier result knows its own sweep."""
PATH_ROLES = [role for role, kind in KINDS.items() if kind is Kind.FILE and role != "landmarks"]
"""Every file that can. A file of landmarks is loaded into point lists first."""


def shared_roles() -> list[str]:
    """The nodes that every engine takes, but for guides: a record holds those, and their nodes serve the next run."""
    return [
        each.role for each in SHARED_INPUTS if each.kind in _CLASSES and not each.mends and each.role != REFINED_ROLE
    ]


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
