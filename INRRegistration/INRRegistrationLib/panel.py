"""The module's panel."""

from slicer.i18n import tr as _

from INRRegistrationLib.logic import INRRegistrationLogic
from neuralreg.settings import Preset, Region, Settings, Similarity
from neuralreg_slicer.engines import INR
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.panel import RegistrationPanel


class Panel(RegistrationPanel):
    def __init__(self, layout: Widget, logic: INRRegistrationLogic) -> None:
        super().__init__(layout, logic, INR, Settings())

    def _add_main_inputs(self, form: Widget) -> None:
        for role, title, tool_tip in (
            ("fixed", _("Fixed volume:"), _("The image that stays where it is. The result lies on its voxels.")),
            ("moving", _("Moving volume:"), _("The image to deform until it matches the fixed one.")),
        ):
            self._add_selector(form, role, title, controls.volume_selector(), tool_tip)
        presets = {
            Preset.FAST: _("Fast"),
            Preset.DEFAULT: _("Default"),
            Preset.ACCURATE: _("Accurate"),
            Preset.PAPER: _("As in the paper (very slow without a GPU)"),
        }
        self._add_choice(form, "preset", _("Preset:"), presets, _("Trades waiting time for accuracy."))

    def _add_advanced(self, form: Widget) -> None:
        similarities = {
            Similarity.AUTO: _("Automatic"),
            Similarity.NCC: _("Same kind of image (NCC)"),
            Similarity.NMI: _("Different kinds of image (NMI)"),
        }
        tool_tip = _("How the images are compared. CT against MR, or T1 against T2, are different kinds.")
        self._add_choice(form, "similarity", _("Similarity:"), similarities, tool_tip)
        regions = {
            Region.AUTO: _("Automatic"),
            Region.LUNGS: _("Lungs"),
            Region.BODY: _("Body"),
            Region.WHOLE: _("Whole volume"),
        }
        self._add_choice(form, "region", _("Region:"), regions, _("What to match when no mask is chosen."))
        tool_tip = _("Line the images up as a whole before deforming. Needed for scans from different sessions.")
        self._add_switch(form, "prealign", _("Align linearly first"), tool_tip)
        super()._add_advanced(form)
