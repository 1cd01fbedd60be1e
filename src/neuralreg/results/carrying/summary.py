"""What there is to tell of a file that was carried."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Carried:
    taken_for: str
    """What the input was treated as, such as "labels" or "mesh"."""
    notes: list[str]
    """Warnings."""
    details: list[str] = field(default_factory=list)
    """For structures that were written as DICOM, a line on each one's volume and error bound."""
