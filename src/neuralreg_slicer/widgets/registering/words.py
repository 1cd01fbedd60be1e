"""Translated titles for inputs and settings. One that has none here is shown in the backend's own words."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from slicer.i18n import tr as _


@dataclass(frozen=True)
class Words:
    title: str
    tool_tip: str
    choices: Mapping[str, str] = field(default_factory=dict)
    """The titles of a setting's values."""


def shared_words(nouns: dict[str, str]) -> dict[str, Words]:
    """For what both modules have. `nouns` are the module's names for the fixed and the moving image."""
    on_each_side = {
        "mask": (_("Mask of the {image}:"), _("Match only what lies inside this segment or label map.")),
        "exclude": (
            _("Leave out of the {image}:"),
            _("Ignore what lies inside this segment or label map, such as a cavity that only one image shows."),
        ),
        "landmarks": (
            _("Points on the {image}:"),
            _("The same points in both images, paired by label or else by order. They only measure the result."),
        ),
        "labels": (
            _("Labels on the {image}:"),
            _(
                "The same organs drawn on both images, to measure their overlap. Segments pair by name, and label maps "
                "by value. They never steer the result."
            ),
        ),
        "guides": (
            _("Guides on the {image}:"),
            _("The same points in both images, which steer the result. Three give a start from any position."),
        ),
        "guide_structures": (
            _("Outlines on the {image}:"),
            _("Structures drawn on both images, which are brought onto each other. They pair as labels do."),
        ),
        "rigid": (_("Rigid in the {image}:"), _("Each separate piece of this, such as an implant, is not deformed.")),
    }
    initial = _("Roughly puts the {moving} on the {fixed}. Not needed if the {moving} already lies under it.")
    structures = _("Segments on the {moving}, such as a tumour. Each gets its own error bound and volume change.")
    devices = {"auto": _("Automatic"), "cpu": _("CPU"), "cuda": _("NVIDIA graphics card")}
    seed = _("The same seed gives the same result. Try another to see how much is left to chance.")
    tolerance = _(
        "The error that your use allows. A place or a structure that may be further off asks for review. "
        "Automatic is about 5 mm, and less for a small animal."
    )
    return {
        **{
            f"{side}_{name}": Words(title.format(image=nouns[side]), tool_tip)
            for name, (title, tool_tip) in on_each_side.items()
            for side in ("fixed", "moving")
        },
        "initial": Words(_("Initial transform:"), initial.format(**nouns)),
        "structures": Words(_("Structures:"), structures.format(**nouns)),
        "device": Words(_("Device:"), _("Automatic takes a graphics card if PyTorch sees one."), devices),
        "tolerance": Words(_("Tolerance:"), tolerance),
        "seed": Words(_("Seed:"), seed),
    }
