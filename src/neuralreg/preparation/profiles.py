"""How each kind of anatomy is fitted. The thresholds of its verdict are in `quality.thresholds`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    name: str
    """In messages, as in "half of the lungs"."""
    ct_window_hu: tuple[int, int] = (-1000, 1000)
    uses_grids: bool = False
    """Whether a wide search comes before the networks, and a grid under each adds detail after them."""
    required_gain: float = 1.15
    """A linear map replaces the start only if it scores this many times as much."""
    focus_share: float = 1.0
    """Of the preset's points that go where the two scans differ."""
    step_share: float = 1.0
    """Of the preset's steps."""
    point_share: float = 1.0
    """Of the preset's points."""
    voxel_share: float = 1.0
    """Of the preset's working voxels."""
    field_stride: int = 1
    """The networks are evaluated at every n-th voxel of the delivered field."""
    warm_step_share: float = 0.55
    """Of those steps, for a fit that starts from a neighbouring frame's."""
    warm_stiffening: float = 1.0


GENERAL = Profile("the region", uses_grids=True, required_gain=1, voxel_share=1.75)

LUNGS = Profile(
    "the lungs",
    ct_window_hu=(-1000, -100),  # flattens the chest wall, which slides along the lung
    focus_share=0,  # all of a lung moves, and its faint parts need as many points as the rest
    # A lung changes smoothly from phase to phase, so it needs fewer steps, and roughness handed on is only noise.
    warm_step_share=0.35,
    warm_stiffening=2.5,
)

# Wall, heart and liver move smoothly, and a longer or finer fit lines them up no better.
AROUND_LUNGS = Profile(
    "the body around the lungs",
    focus_share=0.6,  # still ribs need points too
    step_share=0.5,
    point_share=0.75,
    voxel_share=0.25,
    field_stride=2,
)
