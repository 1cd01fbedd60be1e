"""What is known about a registration without landmarks. Imports without torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measurements:
    """Taken in the estimated region, through the delivered transform. Shares run from 0 to 1."""

    voxel_mm: float
    """The mean size of the voxels that were fitted. Tolerances scale with it."""
    overlap: float
    """The share of the fixed region that lands on usable moving data."""
    mean_uncertainty_mm: float
    median_uncertainty_mm: float
    p95_uncertainty_mm: float
    max_uncertainty_mm: float
    network_cycle_error_mm: float
    """The mean distance by which the two raw networks miss a round trip."""
    inverse_error_mm: float
    """The same for the delivered transform and its delivered inverse."""
    min_jacobian: float
    max_jacobian: float
    folded_share: float
    """Of the whole displacement field, padding included."""
    repaired_share: float
    """Where removing folds moved the transform by more than half a voxel."""
    edge_agreement_before: float
    edge_agreement_after: float
    """How parallel the two images' edges are: 0 by chance, 1 at best. No fit optimises it."""
    mismatched_share: float
    """Of the neighbourhoods that hold edges, those whose edges still agree little better than by chance."""
