"""Every view of docs/reference/slicer-review.md, before and after, its keys, and leaving the review."""

import numpy as np
import slicer

from neuralreg_slicer.review.views import COMPARISONS, View
from walkthroughs.common import register_small_pair
from walkthroughs.user import pause


def run(user):
    demo, _result = register_small_pair(user)
    window = slicer.util.mainWindow()
    for view in View:
        user.press(f"view_{view}")
        assert user.control(f"view_{view}").checked, user.read("view_explanation")
        assert user.sees_an_image(), view
        if view in COMPARISONS and view not in (View.SIDE_BY_SIDE, View.FLICKER):
            after = user.picture()
            user.press("view_before")
            assert np.abs(user.picture() - after).mean() > 0.5, f"{view} looks the same before and after"
            user.press("view_after")
        for change in (-40, 40):
            window.resize(window.width + change, window.height)
            pause()

    user.press("view_fusion")
    user.press_key("K")
    assert user.control("view_flicker").checked
    user.press_key("K")
    assert user.control("view_fusion").checked
    crosshair = slicer.util.getNodesByClass("vtkMRMLCrosshairNode")[0]
    place = crosshair.GetCrosshairRAS()
    user.press_key("N")
    assert crosshair.GetCrosshairRAS() != place

    layout = slicer.app.layoutManager().layout
    user.press("view_leave")
    layers = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode()
    assert layers.GetBackgroundVolumeID() == demo["fixed"].GetID() and user.sees_an_image()

    user.press("view_side_by_side")
    assert slicer.app.layoutManager().layout != layout
    user.close_scene()
    assert slicer.app.layoutManager().layout == layout, "Closing the scene must end Side by side"
