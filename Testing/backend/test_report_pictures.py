"""The report's pictures, against a ball of a known size and place, in the file and in a browser."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from backend.helpers import grids, with_voxels
from backend.reports import decoded, layer, report_of, with_qc, words
from neuralreg.geometry.grid import Grid
from neuralreg.report.outlines import Shape
from neuralreg.report.planes import Box, stacks_through
from neuralreg.report.windows import windows_of

BALL_MM = np.array([16.0, -10.0, 13.0])
"""Left, anterior and superior."""
SHIFT_MM = np.array([9.0, 0, 0])
EXAMPLES = settings(max_examples=25, deadline=None, derandomize=True)

# The page forbids scripts, so a copy without that rule has its buttons pressed. Each state is drawn in a copy of the
# viewer, so that one screenshot holds them all, and the title reports where the browser put things.
PRESS_AND_MEASURE = """<script>onload = () => {
  const box = (element) => element.getBoundingClientRect().toJSON(), viewer = document.querySelector(".large");
  document.body.replaceChildren(document.querySelector(".store"));
  document.body.style = "display: flex; flex-wrap: wrap; max-width: none";
  const states = ["Axial", "Coronal", "Sagittal", "Axial before", "Axial before moving", "Axial fixed step"];
  document.title = JSON.stringify(states.map((state, number) => {
    const copy = document.createElement("div");
    copy.innerHTML = viewer.outerHTML.replace(/(name|id|for)="/g, `$1="${number}`);
    copy.style = "width: 600px; height: 700px";
    document.body.append(copy);
    for (const choice of state.split(" "))
      copy.querySelector(choice == "step" ? ".stage input" : `label[for$="-${choice}"]`).click();
    const shown = [...copy.querySelectorAll(".plane")].filter((plane) => plane.offsetWidth), [plane] = shown;
    return {
      count: shown.length,
      picture: box(plane),
      texts: Object.fromEntries([...plane.querySelectorAll("text")].map((text) => [text.textContent, box(text)])),
      bar: box(plane.querySelector(".bar")),
    };
  }));
}</script>"""


def with_ball(result, scale=1.0):
    """A ball of 24 mm in swapped, flipped, oblique and unequal axes. It lies 9 mm further left in the moving image."""
    turn = np.reshape(sitk.Euler3DTransform((0, 0, 0), 0.2, -0.1, 0.3).GetMatrix(), (3, 3))
    corners = np.array([[-45.0] * 3, [45.0] * 3]).T[range(3), np.indices((2, 2, 2)).reshape(3, -1).T]
    grid = Grid.around(corners, (1.5, 3, 2), turn @ [[0, 0, -1], [-1, 0, 0], [0, -1, 0]], 0)
    points = grid.points_mm(np.ones(grid.shape, bool)).reshape(*grid.shape, 3)
    grid = grid.moved(np.diag([scale] * 3 + [1]))

    def ball(centre_mm):
        return grid.image(np.clip(50 + 50 * (12 - np.linalg.norm(points - centre_mm, axis=-1)), 0, 100))

    estimate = grid.image(np.where((np.abs(points) < 42).all(-1), scale, np.nan).astype(np.float32))
    images = {"fixed": ball(BALL_MM), "moving": ball(BALL_MM + SHIFT_MM), "warped": ball(BALL_MM)}
    mask, shift = images["moving"] > 50, sitk.TranslationTransform(3, scale * SHIFT_MM)
    entry = {"name": "Ball", "volume_change": 0, "outside_share": 0, "mean_error_bound_mm": scale}
    entry |= {"max_error_bound_mm": scale, "volume_ml": sitk.GetArrayViewFromImage(mask).sum() * 9e-3 * scale**3}
    place = {"position_mm": (scale * BALL_MM).tolist(), "error_bound_mm": 7 * scale, "volume_ml": scale**3}
    maps = {"uncertainty": estimate, "error_bound": estimate}
    result = result.with_parts(fixed_to_moving=shift, structures={"Ball": mask}, **maps, **images)
    return with_qc(result, uncertain_regions=[place], structures=[entry], voxel_mm=2 * scale, tolerance_mm=5 * scale)


@pytest.fixture(scope="module")
def ball_result(chest_result):
    return with_ball(chest_result)


@pytest.fixture(scope="module")
def ball_page(ball_result, tmp_path_factory):
    return report_of(ball_result, tmp_path_factory.mktemp("report"))


def ends_of(path):
    return np.array(re.findall(r"M(-?\d+) (-?\d+)", path), float)


@pytest.mark.slow
def test_a_browser_flips_and_steps_and_shows_the_patient_the_right_way_round(ball_page, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    policy = "style-src 'unsafe-inline'"
    page = ball_page.replace(policy, f"{policy}; script-src 'unsafe-inline'") + PRESS_AND_MEASURE
    (tmp_path / "measured.html").write_text(page, encoding="utf-8")
    offline = "--disable-quic --disable-background-networking --disable-component-update --disable-sync --no-first-run"
    command = [chromium, "--headless", "--disable-gpu", "--hide-scrollbars", "--window-size=1900,1600"]
    command += [*offline.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command += ["--dump-dom", f"--screenshot={tmp_path / 'screen.png'}", (tmp_path / "measured.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    states, screen = json.loads(re.search("<title>(.*?)</title>", dom)[1]), Image.open(tmp_path / "screen.png")

    def pixels(state, chosen):
        """Where on the screen, inside the lettering, `chosen` is true of red, green and blue."""
        box = {key: round(value) for key, value in state["picture"].items()}
        corners = box["left"] + 40, box["top"] + 45, box["right"] - 40, box["bottom"] - 45
        colours = np.array(screen.convert("RGB").crop(corners), int)
        return np.argwhere(chosen(*np.moveaxis(colours, -1, 0)))[:, ::-1] + corners[:2]

    def grey(red, green, blue):
        return (np.minimum(red, green) > 110) & (abs(red - green) < 25) & (abs(blue - green) < 25)

    assert [state["count"] for state in states] == [1] * 6
    for state, sides in zip(states, ("LA", "LS", "AS"), strict=False):
        ball, texts = pixels(state, grey), state["texts"]
        distance = {
            text: np.linalg.norm(ball.mean(0) - [at["x"] + at["width"] / 2, at["y"] + at["height"] / 2])
            for text, at in texts.items()
        }
        for side in sides:
            assert distance[side] < distance[{"L": "R", "A": "P", "S": "I"}[side]] - 30
        pixel_mm = next(float(text[:-3]) for text in texts if text.endswith(" mm")) / state["bar"]["width"]
        assert np.ptp(ball, axis=0) * pixel_mm == pytest.approx([24, 24], abs=3)
        outline = pixels(state, lambda red, green, blue: (red > 200) & (green > 180) & (blue < 60))
        assert outline.mean(0) == pytest.approx(ball.mean(0), abs=1.5 / pixel_mm)

    after, _, _, before, moving, first_plane = states
    assert after["texts"]["R"]["x"] < after["texts"]["L"]["x"]
    assert [state["texts"]["Before"]["width"] > 0 for state in (after, before)] == [False, True]
    magenta, green = (pixels(before, lambda red, green, _, sign=sign: sign * (red - green) > 120) for sign in (1, -1))
    assert len(magenta) > 1000 and magenta[:, 0].mean() > green[:, 0].mean() + 40
    assert not len(pixels(after, lambda red, green, _: abs(red - green) > 100))
    moved = [pixels(state, grey)[:, 0].mean() - state["picture"]["x"] for state in (after, moving)]
    assert (moved[1] - moved[0]) * pixel_mm == pytest.approx(SHIFT_MM[0], abs=1)
    assert not len(pixels(first_plane, grey))


@pytest.mark.parametrize("site", ["structure0", "place1"])
@pytest.mark.parametrize("view", ["Axial", "Coronal", "Sagittal"])
def test_a_close_up_is_centred_on_its_subject(ball_page, site, view):
    fixed, before, after = (layer(ball_page, site, name, view) > 117 for name in ("fixed", "before", "after"))
    assert np.argwhere(fixed).mean(0) / fixed.shape == pytest.approx([0.5, 0.5], abs=0.03)
    assert fixed.mean() > 0.05 and np.array_equal(fixed, after) and np.sum(fixed != before) > 0.3 * fixed.sum()


def test_a_mask_that_has_changed_is_not_outlined(ball_result, ball_page, tmp_path):
    grown = sitk.BinaryDilate(ball_result.structures["Ball"], [1, 1, 1])
    page = report_of(ball_result.with_parts(structures={"Ball": grown}), tmp_path)
    assert "not outlined" in page and 'id="structure0"' not in page and "not outlined" not in ball_page


def test_a_mouse_gets_its_own_digits_scale_bar_and_colours(chest_result, ball_page, tmp_path):
    page = report_of(with_ball(chest_result, 1 / 20), tmp_path)
    for phrase in ("L 0.8, A 0.5, S 0.7 mm: 0.125 mm³", "up to 0.35 mm", "0.05 mm", "≥ 0.5 mm", "Axial S 0.6 1 mm"):
        assert phrase in words(page)
    assert "≥ 8 mm" in words(ball_page) and "20 mm" in words(ball_page)


@pytest.mark.parametrize("value", [np.nan, 0, 9])
def test_what_was_not_estimated_never_looks_like_a_low_value(ball_result, tmp_path, value):
    flat = with_voxels(ball_result.warped, np.full(Grid.of(ball_result.warped).shape, value, np.float32))
    page = report_of(ball_result.with_parts(uncertainty=flat, error_bound=flat), tmp_path)
    uncertainty = decoded(re.search('id="uncertainty".*?base64,(.*?)"', page, re.DOTALL)[1])
    ends = {0: ("0d0887", "440154"), 9: ("f0f921", "fde725")}.get(value, ("000000", "000000"))
    for picture, colour in zip((layer(page, "overview", "bound"), uncertainty), ends, strict=True):
        middle = picture[len(picture) // 2, picture.shape[1] // 2]
        assert middle.tolist() == [*bytes.fromhex(colour), 0 if np.isnan(value) else 255]


@EXAMPLES
@given(grids(), st.permutations(range(3)), st.booleans(), st.booleans())
def test_planes_hold_what_itk_finds_there(grid, order, is_oblique, nearest):
    direction = grid.direction if is_oblique else np.eye(3)[list(order)] * np.sign(np.diag(grid.direction))
    grid = Grid(grid.size, grid.spacing_mm, grid.origin_mm, direction)
    image = grid.image(np.random.default_rng(0).integers(-99, 99, grid.shape).astype(np.int16))
    point_mm = grid.corners_mm().mean(0) + 0.1
    for stack in stacks_through(point_mm, Box.around(grid.corners_mm(), 5), grid, steps=5):
        interpolator = sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear
        like = stack.grid.image(np.zeros(stack.grid.shape))
        wanted = sitk.Resample(image, like, sitk.Transform(), interpolator, np.nan, sitk.sitkFloat32)
        np.testing.assert_allclose(stack.cut(image, nearest=nearest), sitk.GetArrayFromImage(wanted), atol=1e-3)
        assert 3 <= stack.grid.size[2] <= 5
        assert abs(stack.grid.to_index(point_mm)[2] - stack.shown) * stack.grid.spacing_mm[2] < 3.5


@EXAMPLES
@given(st.integers(0, 999))
def test_an_outline_lies_on_the_carried_surface(seed):
    random, grid = np.random.default_rng(seed), Grid((40, 40, 40), np.ones(3), np.full(3, -19.5), np.eye(3))
    distances = np.linalg.norm(grid.points_mm(np.ones(grid.shape, bool)), axis=1).reshape(grid.shape)
    rigid = sitk.Euler3DTransform((0, 0, 0), *random.normal(size=3), random.uniform(-90, 90, 3))
    centre_mm = np.array(rigid.GetInverse().TransformPoint((0, 0, 0)))
    shape = Shape.of(grid.image(np.uint8(distances < 12))).carried(rigid)
    for stack in stacks_through(centre_mm, Box.cube(centre_mm, 60), grid, steps=3):
        beyond, through, _ = shape.paths(stack)
        radii_mm = np.linalg.norm(ends_of(through) - stack.to_frame(centre_mm), axis=1) / stack.units_per_mm
        assert not beyond and len(radii_mm) > 100 and np.abs(radii_mm - 12).max() < 0.8


@pytest.mark.parametrize(("lung_voxels", "window"), [(12, (-850, 200)), (0, (-250, 400))])
def test_bone_does_not_dim_two_cts_which_share_a_window(lung_voxels, window):
    hounsfield = np.full((40, 40, 40), 40, np.float32)
    hounsfield[:, :2], hounsfield[:, :, :lung_voxels], hounsfield[:, :, 34:] = -850, -850, 1200
    image = sitk.GetImageFromArray(hounsfield)
    points_mm = Grid.of(image).points_mm(np.ones(hounsfield.shape, bool))
    assert windows_of([image, image + 9], points_mm) == [window, window]
