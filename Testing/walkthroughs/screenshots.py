"""Taking the manual's pictures and Sample Data's thumbnails, from the generated demos with their default settings."""

from pathlib import Path

import slicer
from PIL import Image
from vtk.util import numpy_support

from walkthroughs.common import world_points
from walkthroughs.user import pause

CHECKOUT = Path(__file__).parents[2]


def run(user):
    window = slicer.util.mainWindow()

    def take(name):
        pause(1)
        path = CHECKOUT / f"Resources/Screenshots/{name}.png"
        window.grab().save(str(path))
        Image.open(path).convert("RGB").quantize(256, kmeans=1).save(path, optimize=True)

    load_demo(user, "INRRegistration", "BreathingPhantom")
    take("panel")
    user.apply()
    take("overlay")
    user.press("view_side_by_side")
    user.reach("landmarks_table")
    take("views")
    user.press("view_fusion")
    spot_ras = world_points(user.logic.results()[0].get("fixed_landmarks"))[0]
    user.press("guides_place")
    user.click_at(spot_ras)
    user.click_at(spot_ras)
    user.press("guides_refine")
    take("mending")

    user.close_scene()
    load_demo(user, "MRUSBrainShift", "BrainShiftPhantom")
    user.apply()
    user.press("view_side_by_side")
    take("brain-shift")

    user.close_scene()
    user.open_module("INRRegistration")
    user.go_to("Register")
    user.choose("mode", "series")
    user.press("series_demo")
    user.apply()
    user.logic.series_results()[0].show_frame(3)
    take("series")


def load_demo(user, module, sample):
    user.load_sample(sample)
    user.open_module(module)
    layers = slicer.app.layoutManager().sliceWidget("Green").sliceLogic().GetBlend().GetOutput()  # which has no text
    pixels = numpy_support.vtk_to_numpy(layers.GetPointData().GetScalars())
    picture = Image.fromarray(pixels.reshape(*layers.GetDimensions()[1::-1], 4)[::-1])
    thumbnail = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture).convert("RGB")
    thumbnail.thumbnail((200, 150))
    thumbnail.save(CHECKOUT / module / f"Resources/Icons/{module}Phantom.png", optimize=True)
