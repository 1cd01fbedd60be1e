"""The module's Python interface. It is imported at Slicer's start-up, so each method imports what it needs."""

from typing import Any

from neuralreg_slicer.logic import RegistrationLogic
from neuralreg_slicer.scene import Node


class INRRegistrationLogic(RegistrationLogic):
    def register(self, fixed: Node, moving: Node, **keywords: Any) -> Any:
        """Align the moving volume with the fixed one, and return the `Result`.

        Further inputs are fixed_mask, fixed_exclude, fixed_labels, fixed_landmarks, the same for moving, structures and
        initial. Settings are the fields of `neuralreg.Settings` (preset, seed, device, ...). `outputs` lists any of
        "transform", "warped", "uncertainty" and "landmarks"; the default is all of them.

        With `on_done`, this returns a `Job` at once, and calls `on_done(job)` when it has ended for whatever reason.
        `job.result()` then returns the result or raises the error, and `job.cancel()` stops it before that.
        """
        from neuralreg import Settings
        from neuralreg_slicer.engines import INR

        return self._register(INR, Settings, fixed=fixed, moving=moving, **keywords)

    def load_demo(self, spacing_mm: float = 3.0) -> dict[str, Node]:
        """Generate the breathing phantom and choose it in the panel. Returns its nodes, as keywords for `register`."""
        from INRRegistrationLib.demo import add_demo

        return add_demo(spacing_mm, self.getParameterNode())
