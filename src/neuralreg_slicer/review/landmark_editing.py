"""Placing and dragging landmarks and guides during a review.

A point that the user puts on the aligned image is already corrected. Its list is therefore made to follow the result,
so that Slicer stores the point in the uncorrected image's space and shows the other points on their anatomy too. On the
uncorrected image the list is put back.
"""

from functools import cache
from itertools import count

import slicer
import vtk
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import label_key
from neuralreg_slicer.conversion.markups import add_markups
from neuralreg_slicer.following.follow import follow, undo_follow
from neuralreg_slicer.results import scratch
from neuralreg_slicer.results.applied import AppliedResult, Onto, results_on
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.review.own_view import layer_nodes
from neuralreg_slicer.scene import Node

BEFORE_OTHER_OBSERVERS = 10.0
LANDMARKS, GUIDES = "landmarks", "guides"
GUIDE_RGB = {"fixed": (1.0, 0.85, 0.2), "moving": (0.2, 0.9, 1.0)}


def start_placing(result: PairResult, side: str, kind: str = LANDMARKS) -> None:
    """The next click in a view adds a point to that side's list, which is made if there is none."""
    role = f"{side}_{kind}"
    if result.get(role) is None:
        name = result.engine.side_names[side]
        name = _("{image} guides").format(image=name) if kind == GUIDES else name
        result.set(role, add_markups(None, slicer.mrmlScene.GenerateUniqueName(name), side))
        if kind == GUIDES:
            result.get(role).GetDisplayNode().SetSelectedColor(*GUIDE_RGB[side])
    result.get(role).SetDisplayVisibility(True)
    slicer.modules.markups.logic().SetActiveList(result.get(role))
    slicer.modules.markups.logic().StartPlaceMode(False)


class LandmarkEditing(VTKObservationMixin):
    """Watches a result's two lists of one `kind`."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self._kind = kind
        self.refusal = ""
        """Why the list could not be put on the image that it was last edited on."""
        self._lists: list[Node | None] = [None, None]
        self._moving: Node | None = None
        self._is_dragging = self._is_moving_list = False

    def watch(self, result: PairResult | None) -> None:
        self._moving = result.get("moving") if result else None
        lists = [result.get(f"{side}_{self._kind}") if result else None for side in ("fixed", "moving")]
        if lists == self._lists:
            return
        self.removeObservers()
        self._lists, self._is_dragging, self.refusal = lists, False, ""
        for markups in set(filter(None, lists)):
            self.addObserver(
                markups, markups.PointPositionDefinedEvent, self._label_new_point, priority=BEFORE_OTHER_OBSERVERS
            )
        if markups := lists[1]:
            for event, method in (
                (markups.PointStartInteractionEvent, self._on_drag_started),
                (markups.PointEndInteractionEvent, self._on_drag_ended),
                (markups.PointModifiedEvent, self._on_modified),
                (markups.PointPositionDefinedEvent, self._on_placed),
            ):
                self.addObserver(markups, event, method, priority=BEFORE_OTHER_OBSERVERS)

    @vtk.calldata_type(vtk.VTK_INT)
    def _label_new_point(self, markups: Node, event: str, index: int = -1) -> None:
        """Slicer labels a point after its list. Two such labels differ, which would end the pairing by label."""
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        if index < 0 or interaction.GetCurrentInteractionMode() != interaction.Place:
            return
        own, other = labels_of(markups), labels_of(self._lists[markups is self._lists[0]])
        is_automatic = own.pop(index).startswith(markups.ReplaceListNameInControlPointLabelFormat().partition("%")[0])
        if is_automatic and (label := _label_for_pairing(own, other)):
            markups.SetNthControlPointLabel(index, label)

    def _on_drag_started(self, markups: Node, event: str) -> None:
        self._is_dragging = True

    def _on_drag_ended(self, markups: Node, event: str) -> None:
        self._is_dragging = False

    def _on_modified(self, markups: Node, event: str) -> None:
        if self._is_dragging and (index := markups.GetAttribute("Markups.MovingMarkupIndex")):
            name = markups.GetAttribute("Markups.MovingInSliceView")
            self._put_list_on(markups, int(index), [view for view in layer_nodes() if view.GetLayoutName() == name])

    @vtk.calldata_type(vtk.VTK_INT)
    def _on_placed(self, markups: Node, event: str, index: int = -1) -> None:
        # Slicer associates a clicked point with the volume under it. A point from a script has no such volume.
        index = markups.GetNumberOfControlPoints() - 1 if index < 0 else index  # events in a batch carry none
        if volume_id := markups.GetNthControlPointAssociatedNodeID(index):
            self._put_list_on(markups, index, [view for view in layer_nodes() if volume_id in _volume_ids(view)])

    def _put_list_on(self, markups: Node, index: int, views: list[Node]) -> None:
        if self._is_moving_list or self._moving is None:
            return
        volumes = filter(None, (slicer.mrmlScene.GetNodeByID(each) for view in views for each in _volume_ids(view)))
        found = (_results_shown(volume, self._moving) for volume in volumes)
        wanted, present = next((each for each in found if each is not None), None), _results_of(markups, self._moving)
        if wanted is None or wanted == present:
            return
        position_ras = markups.GetNthControlPointPositionWorld(index)
        self._is_moving_list, self.refusal = True, ""
        try:
            if present:
                undo_follow(present[0].result, [markups])
            for applied in wanted:
                follow(applied.result, [markups], allow_failed=True)
        except InputError as error:
            self.refusal = str(error)
        finally:
            markups.SetNthControlPointPositionWorld(index, position_ras)
            self._is_moving_list = False


@cache
def editing_in(module_name: str, kind: str) -> LandmarkEditing:
    """The module's own watcher. It exists without a panel too, because a run from the console also shows its result."""
    return LandmarkEditing(kind)


def labels_of(markups: Node | None) -> list[str]:
    return list(map(markups.GetNthControlPointLabel, range(markups.GetNumberOfControlPoints()))) if markups else []


def _label_for_pairing(own: list[str], other: list[str]) -> str | None:
    """That of the first point which awaits a partner, or else a free number. None if the lists pair by order."""
    ours, theirs = set(map(label_key, own)), set(map(label_key, other))
    if ours < theirs:
        return next(label for label in other if label_key(label) not in ours)
    return next(str(n) for n in count(len(own) + 1) if str(n) not in ours) if theirs <= ours else None


def _volume_ids(view: Node) -> list[str]:
    return list(filter(None, (view.GetBackgroundVolumeID(), view.GetForegroundVolumeID())))


def _results_of(node: Node, moving: Node) -> list[AppliedResult]:
    return [each for each in results_on(node) if each.source is moving]


def _results_shown(volume: Node, moving: Node) -> list[AppliedResult] | None:
    """The results with which this volume shows the moving image, or None if it shows something else."""
    if volume is moving:
        return _results_of(moving, moving)
    made_for, key = scratch.origin(volume)
    for result in PairResult.in_scene():
        own = AppliedResult(result, Onto.FIXED)
        which = key.partition(" ")[0] if key and made_for is result.node else ""  # see `pictures.twin`
        if volume is result.warpedVolume:
            which = "aligned"
        if own.source is moving and which in ("moving", "aligned"):
            earlier = [each for each in map(AppliedResult.carried_by, own.built_on) if each and each.source is moving]
            return [*earlier, own] if which == "aligned" else earlier
    return None
