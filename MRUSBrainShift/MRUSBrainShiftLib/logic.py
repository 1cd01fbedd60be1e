"""The module's Python interface. It is imported at Slicer's start-up, so each method imports what it needs."""

import os
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from neuralreg_slicer.logic import RegistrationLogic
from neuralreg_slicer.scene import Node, all_or_nothing


class MRUSBrainShiftLogic(RegistrationLogic):
    engine_name = "brainshift"

    def register(self, mr: Node, us: Node, *, earlier_result: Any = None, **keywords: Any) -> Any:
        """Align the preoperative MR with an ultrasound sweep, and return the result.

        Args:
            mr, us: The MR, which is taken without any earlier sweep's result that it follows, and the sweep.
            earlier_result: For a sweep during or after resection, the result of a sweep from before it.
            more_mr: A second contrast of the same head, which lies on `mr`.
            weights: The path of other weights than the shipped ones.
            rigid_only, tolerance, seed, device: The fields of `neuralreg.BrainShiftSettings`.
            keywords: The rest is as for `INRRegistrationLogic.register`, with us_ for fixed_ and mr_ for moving_.
        """
        from neuralreg import InputError
        from neuralreg_slicer.results.pair import PairResult

        earlier = earlier_result.node if isinstance(earlier_result, PairResult) else earlier_result
        reviews = [self.review(result) for result in PairResult.in_scene() if result.node is earlier]
        if any(review and review.decision == "rejected" for review in reviews):
            raise InputError(_("The earlier sweep's result was rejected. Choose another, or none."))
        return self._register(mr=mr, us=us, earlier_result=earlier, **keywords)

    def load_tag(self, path: str | os.PathLike[str], mr: Node | None = None, us: Node | None = None) -> dict[str, Node]:
        """Read the MNI `.tag` file `path`, MR first, into two point lists. Returns them as keywords for `register`.

        The file knows the images as they are stored, so the lists go under the parents of `mr` and `us`, if given.
        """
        from neuralreg.io.landmarks import load_tag_pair
        from neuralreg_slicer.conversion.markups import add_markups
        from neuralreg_slicer.following.follow import place_like

        lists = {}
        with all_or_nothing():
            for side, landmarks, volume in zip(("moving", "fixed"), load_tag_pair(path), (mr, us), strict=True):
                markups = add_markups(landmarks, f"{Path(path).stem}: {self.engine.side_names[side]}", side)
                lists[self.engine.keyword(f"{side}_landmarks")] = markups
                if volume:
                    place_like(markups, volume)
        return lists

    def load_demo(self, seed: int = 0, shift_mm: float = 6.0) -> dict[str, Node]:
        """Generate a head from `seed`, and a sweep with a shift of `shift_mm`. Returns keywords for `register`."""
        from MRUSBrainShiftLib.demo import add_demo

        return add_demo(seed, shift_mm, self.getParameterNode())
