"""How `scene.mrb` was made, once, in a checkout of release df247e5: python Testing/run_script.py THIS_FILE scene.mrb"""

import sys
from dataclasses import replace

import numpy as np
import slicer

from INRRegistrationLib import demo, series_demo
from neuralreg import Landmarks
from neuralreg.geometry.resampling import crop
from neuralreg.phantoms.breathing import breathing_phantom
from standins.application import open_panel

# A small piece of one lung, because the transforms of a whole chest take 60 MB.
whole = breathing_phantom(spacing_mm=3.0)
centre_mm = whole.fixed_landmarks.points_mm[whole.fixed_landmarks.points_mm[:, 2].argmax()]
points_mm = centre_mm + np.random.default_rng(0).uniform(-6, 6, (8, 3))
piece = replace(
    whole,
    **{
        name: crop(getattr(whole, name), centre_mm[None], 13)
        for name in ("fixed", "moving", "fixed_mask", "moving_mask")
    },
    fixed_landmarks=Landmarks(points_mm),
    moving_landmarks=Landmarks(whole.fixed_to_moving(points_mm)),
)
demo.breathing_phantom = series_demo.breathing_phantom = lambda spacing_mm: piece

panel, logic = open_panel("INRRegistration").panel, sys.modules["INRRegistration"].INRRegistrationLogic()
pair = logic.load_demo()
result = logic.register(**pair, structures=pair["moving_mask"], preset="fast", name="Pair")
box = panel.result_box.decision_box
box.reviewer_edit.text, box.comment_edit.text = "Reviewer", "The vessels line up."
box.accept_button.click()
logic.follow(result, [pair["moving_mask"], pair["moving_landmarks"]])
breath = logic.load_series_demo(frame_count=3)
slicer.util.arrayFromVolume(breath["sequence"].GetNthDataNode(2))[:] = 0  # so that one frame fails
series = logic.register_series(**breath, preset="fast", region="whole", name="Series")
print(result.verdict, result.reasons, logic.review(result), result.record["landmarks"], series.frames)
slicer.util.saveScene(sys.argv[1])
