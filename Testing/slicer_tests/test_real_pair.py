"""A DIR-Lab pair through the panel. Run with `--basetemp FOLDER` to keep the pictures and look at them."""

import numpy as np
import pytest
import slicer
from PIL import Image

from slicer_tests import scenes
from standins.application import CHECKOUT

CASE = CHECKOUT.parent / "shared/data/lung/dirlab05"

pytestmark = pytest.mark.slow


@pytest.mark.skipif(not CASE.is_dir(), reason="the real scans in ../shared/data are absent")
def test_a_real_pair_from_apply_to_pictures(panel, logic, view, tmp_path):
    points = {}
    for role, phase in (("fixed", "inhale"), ("moving", "exhale")):
        scenes.pick(panel.selectors[role], slicer.util.loadVolume(CASE / f"{phase}.nii.gz", {}))
        points_lps = np.loadtxt(CASE / f"{phase}-expert.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3))
        points[role] = scenes.add_points(points_lps * scenes.FLIP)
        points[role].SetDisplayVisibility(False)
    panel.choices["preset"].currentIndex = panel.choices["preset"].findData("fast")

    scenes.press_apply(panel)

    [result] = logic.results()
    logic.follow(result, [points["moving"]])
    errors_mm = np.linalg.norm(scenes.world_points(points["fixed"]) - scenes.world_points(points["moving"]), axis=1)
    assert result.verdict == "ok" and errors_mm.mean() < 2.5  # from 7.5 mm

    pictures = []
    for orientation in ("Axial", "Coronal"):
        view.node.SetOrientation(orientation)
        slicer.app.applicationLogic().FitSliceToAll()
        pictures.append(view.render())
        _, green, blue = np.moveaxis(pictures[-1].astype(int), -1, 0)
        assert (blue > green + 10).mean() > 0.1  # the scale's purple low end fills the lungs
    Image.fromarray(np.hstack(pictures)).save(tmp_path / "overlay.png")
