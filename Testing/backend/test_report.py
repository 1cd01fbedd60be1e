"""The report, read as text and shown in a browser."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from backend.helpers import with_voxels
from neuralreg import Landmarks
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import pair_landmarks
from neuralreg.quality.record import describe_landmarks
from neuralreg.quality.review import Review
from neuralreg.quality.wording import describe_direction, describe_position, describe_shift, measurement_rows
from neuralreg.report.views import Views

BALL_MM = np.array([16.0, -10.0, 13.0])
"""Left, anterior and superior."""

# The page forbids scripts, so a copy without that rule reports where the browser put things.
MEASURE_LAYOUT = """<script>onload = () => {
  const box = (element) => element.getBoundingClientRect().toJSON();
  document.title = JSON.stringify([...document.querySelectorAll("#after .plane")].map((plane) => ({
    picture: box(plane.querySelector("img")),
    texts: Object.fromEntries([...plane.querySelectorAll("text")].map((text) => [text.textContent, box(text)])),
    bar: box(plane.querySelector("rect")),
  })));
}</script>"""


def report_of(result, folder, **options):
    result.write_report(folder / "report.html", **options)
    return (folder / "report.html").read_text(encoding="utf-8")


def words(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


def pictures(page, figure):
    markup = re.search(f'<figure id="{figure}">.*?</figure>', page, re.DOTALL)[0]
    return [np.array(Image.open(BytesIO(base64.b64decode(data))), int) for data in re.findall('base64,(.*?)"', markup)]


def with_qc(result, **measurements):
    return result.with_parts(record={**result.record, "qc": {**result.record["qc"], **measurements}})


@pytest.fixture(scope="module")
def ball_result(chest_result):
    """A ball of 24 mm in swapped, flipped, oblique and unequal axes. It lies 9 mm further left in the moving image."""
    turn = np.reshape(sitk.Euler3DTransform((0, 0, 0), 0.2, -0.1, 0.3).GetMatrix(), (3, 3))
    corners = np.array([[-45.0] * 3, [45.0] * 3]).T[range(3), np.indices((2, 2, 2)).reshape(3, -1).T]
    grid = Grid.around(corners, (1.5, 3, 2), turn @ [[0, 0, -1], [-1, 0, 0], [0, -1, 0]], 0)
    points = grid.points_mm(np.ones(grid.shape, bool)).reshape(*grid.shape, 3)

    def ball(centre_mm):
        return grid.image(np.clip(50 + 50 * (12 - np.linalg.norm(points - centre_mm, axis=-1)), 0, 100))

    # Three rods through the ball draw the planes to it, while the picture stays centred on the origin.
    in_rods = ((np.abs(points - BALL_MM) < 5).sum(-1) >= 2) & (np.abs(points) < 42).all(-1)
    estimate = grid.image(np.where(in_rods, 1, np.nan).astype(np.float32))
    shift = sitk.TranslationTransform(3, (9, 0, 0))
    images = {"fixed": ball(BALL_MM), "moving": ball(np.add(BALL_MM, (9, 0, 0))), "warped": ball(BALL_MM)}
    result = chest_result.with_parts(fixed_to_moving=shift, uncertainty=estimate, error_bound=estimate, **images)
    return with_qc(result, uncertain_regions=[])


@pytest.mark.slow
def test_a_browser_shows_the_patient_the_right_way_round_and_to_scale(ball_result, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    page = re.sub("<meta http-equiv.*?>", "", report_of(ball_result, tmp_path))
    (tmp_path / "measured.html").write_text(page + MEASURE_LAYOUT, encoding="utf-8")
    offline = "--disable-quic --disable-background-networking --disable-component-update --disable-sync --no-first-run"
    command = [chromium, "--headless", "--disable-gpu", "--hide-scrollbars", "--window-size=1000,1500"]
    command += [*offline.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []

    def browse(name, option):
        arguments = [*command, option, (tmp_path / name).as_uri()]
        return subprocess.run(arguments, capture_output=True, text=True, check=True, timeout=120).stdout

    planes = json.loads(re.search("<title>(.*?)</title>", browse("measured.html", "--dump-dom"))[1])
    browse("report.html", f"--screenshot={tmp_path / 'screen.png'}")
    screen = Image.open(tmp_path / "screen.png").convert("RGB")
    for plane, sides in zip(planes, ("LA", "LS", "AS"), strict=True):
        box, texts = plane["picture"], plane["texts"]
        left, top, size = round(box["x"]) + 30, round(box["y"]) + 30, round(box["width"]) - 60  # inside the letters
        rows, columns = np.nonzero(np.array(screen.crop((left, top, left + size, top + size))).min(-1) > 110)
        ball = np.array([left + columns.mean(), top + rows.mean()])
        distance = {
            text: np.linalg.norm(ball - [at["x"] + at["width"] / 2, at["y"] + at["height"] / 2])
            for text, at in texts.items()
        }
        for side in sides:
            assert distance[side] < distance[{"L": "R", "A": "P", "S": "I"}[side]] - 30
        pixel_mm = next(float(text[:-3]) for text in texts if text.endswith(" mm")) / plane["bar"]["width"]
        assert [np.ptp(rows) * pixel_mm, np.ptp(columns) * pixel_mm] == pytest.approx([24, 24], abs=2.5)
    assert planes[0]["texts"]["R"]["x"] < planes[0]["texts"]["L"]["x"]


def test_before_shows_the_misalignment_and_after_does_not(ball_result, tmp_path):
    page = report_of(ball_result, tmp_path)
    before, after = (pictures(page, figure)[0] for figure in ("before", "after"))
    magenta, green = (np.nonzero(sign * (before[..., 0] - before[..., 1]) > 120)[1] for sign in (1, -1))
    assert len(magenta) > 1000 and magenta.mean() > green.mean() + 40
    assert np.abs(after[..., 0] - after[..., 1]).max() < 100


@pytest.mark.parametrize("figure", ["bound", "uncertainty"])
def test_what_was_not_estimated_never_looks_like_a_low_value(chest_result, tmp_path, figure):
    def colourfulness(value):
        flat = with_voxels(chest_result.warped, np.full(Grid.of(chest_result.warped).shape, value, np.float32))
        page = report_of(chest_result.with_parts(uncertainty=flat, error_bound=flat), tmp_path)
        return np.ptp(pictures(page, figure)[0][120:200, 120:200], axis=-1)

    assert colourfulness(np.nan).max() < 5 and colourfulness(0).min() > 40


def test_the_report_is_whole_and_needs_nothing_else(chest_result, tmp_path):
    page = report_of(with_qc(chest_result, verdict="failed", reasons=["It folds."]), tmp_path)
    text = words(page)
    assert "Automatic verdict: FAILED. Do not use this result. It folds." in text and "Not reviewed" in text
    assert f"Landmark error after {chest_result.landmark_errors.after_mm.mean():.2f} ±" in text
    for phrase in ("research software", "not an error bar", "Seed 0", "Device cpu", "preset: fast", "torch: 2"):
        assert phrase in text
    heights = [float(y) for y in re.findall(r" ([\d.]+)h\.1", re.search(r'd="([^"]*h\.1)"', page)[1])[1:]]
    assert np.corrcoef(heights, chest_result.landmark_errors.after_mm)[0, 1] < -0.99
    assert not re.search(r'<script|<link|url\(|href=|src="(?!data:)', page)


def test_landmarks_that_got_worse_are_pointed_out(chest_result, tmp_path):
    errors = replace(
        chest_result.landmark_errors, mapped_mm=chest_result.landmark_errors.moving_mm + np.array([30, 0, 0])
    )
    text = words(report_of(chest_result.with_parts(landmark_errors=errors), tmp_path))
    assert "Landmark error after 30.00 ± 0.00 mm" in text and "further apart than before" in text
    assert "further apart" not in report_of(chest_result, tmp_path)


def test_what_was_not_measured_says_so(chest_result, tmp_path):
    result = chest_result.with_parts(landmark_errors=None, record={**chest_result.record, "landmarks": None})
    text = words(report_of(result, tmp_path))
    assert "Landmark error after not measured" in text and "surface distance) not measured" in text
    assert "passed" not in text


def test_measurements_that_are_not_finite_are_saved_as_not_measured(chest_result, tmp_path):
    broken = {name: np.float32("nan") for name, value in chest_result.record["qc"].items() if isinstance(value, float)}
    regions = [{"position_mm": [0, 0, 0], "error_bound_mm": np.inf, "volume_ml": np.nan}]
    errors = replace(chest_result.landmark_errors, mapped_mm=chest_result.landmark_errors.mapped_mm * np.nan)
    with_qc(chest_result.with_parts(landmark_errors=errors), **broken, uncertain_regions=regions).save(tmp_path)
    assert json.loads((tmp_path / "result.json").read_text())["qc"]["mean_uncertainty_mm"] is None
    text = words((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "Tissue folded onto itself not measured" in text and not re.search(r"\b(nan|inf|None)\b", text)


@pytest.mark.parametrize(("stale", "headline"), [(False, "Accepted by"), (True, "Stale review.")])
def test_what_users_type_stays_text(chest_result, tmp_path, stale, headline):
    typed = '</title><img src=x onerror="alert(1)"> {{ 7 * 7 }} & 李'
    review = Review("accepted", typed, typed, "2030-01-02T03:04:05", stale)
    page = report_of(with_qc(chest_result, reasons=[typed]), tmp_path, case_label=typed, review=review)
    assert "<img src=x" not in page and words(page).count(typed) == 5
    assert headline in words(page) and ("Accepted" in words(page)) != stale


def test_a_node_name_in_slicers_own_labels_is_left_out(chest, chest_result, tmp_path):
    points = np.vstack([chest.fixed_landmarks.points_mm[:2], [np.nan] * 3])
    named, grid = Landmarks(points, ["Carina", "O'Doe points-2", "O'Doe points-3"]), Grid.of(chest.fixed)
    pairs = pair_landmarks(named, named, grid, grid)
    errors = pairs.errors(chest_result.fixed_to_moving)
    record = {**chest_result.record, "landmarks": describe_landmarks(pairs, errors)}
    text = words(report_of(chest_result.with_parts(landmark_errors=errors, record=record), tmp_path))
    assert "Doe " not in text + json.dumps(record) and all(label in text for label in ("Carina", "…-2", "…-3"))


def test_labels_from_different_lists_stay_distinct(chest, chest_result, tmp_path):
    points = np.vstack([chest.fixed_landmarks.points_mm[:2], [np.nan] * 3])
    named, grid = Landmarks(points, ["Doe left-1", "Doe right-1", "Doe right-2"]), Grid.of(chest.fixed)
    pairs = pair_landmarks(named, named, grid, grid)
    errors = pairs.errors(chest_result.fixed_to_moving)
    record = {**chest_result.record, "landmarks": describe_landmarks(pairs, errors)}
    text = words(report_of(chest_result.with_parts(landmark_errors=errors, record=record), tmp_path))
    assert "Doe " not in text and all(label in text for label in ("…-1", "…(2)-1", "…(2)-2"))


def test_a_result_is_read_and_reported_without_torch(chest, chest_result, tmp_path):
    chest_result.save(tmp_path / "result", report=False)
    assert not (tmp_path / "result/report.html").exists()
    for name in ("fixed", "moving"):
        sitk.WriteImage(getattr(chest, name), tmp_path / f"{name}.nrrd")
    script = "import sys; sys.modules['torch'] = None; import neuralreg, neuralreg.cli.main; "
    script += "neuralreg.load_result('result', 'fixed.nrrd', 'moving.nrrd').write_report('again.html')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert pictures((tmp_path / "again.html").read_text(encoding="utf-8"), "after")[0].std() > 20


@pytest.mark.parametrize(
    ("lps", "expected"),
    [
        ((3, 0.2, 0), "to the patient's left"),
        ((-2, 0, -3), "inferior and to the patient's right"),
        ((2, -3, 2.5), "anterior, superior and to the patient's left"),
        ((0, 1e-3, 0), "posterior"),
        ((0, 0, 0), "in no clear direction"),
        ((np.nan, 1, 0), "in no clear direction"),
    ],
)
def test_directions_are_anatomical(lps, expected):
    assert describe_direction(lps) == expected


def test_positions_are_anatomical_and_a_turn_has_no_direction():
    assert describe_position((12.2, -30, 45)) == "L 12, A 30, S 45 mm"
    turn = describe_shift({"mean_shift_mm": 5, "max_shift_mm": 9, "shift_lps_mm": [1, 0, 0]})
    assert turn.endswith(", in no clear direction") and "directed" not in turn


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.data())
def test_any_measurement_may_be_missing(chest_result, data):
    qc = dict(chest_result.record["qc"])
    for name in data.draw(st.sets(st.sampled_from([name for name in qc if isinstance(qc[name], float)]))):
        qc[name] = data.draw(st.sampled_from([None, np.nan, np.inf]))
    record = {**chest_result.record, "qc": qc, "engine": data.draw(st.sampled_from(["inr", "brainshift"]))}
    assert not any(re.search("nan|inf|None", value) for _, value in measurement_rows(record))


def test_a_small_fold_is_not_rounded_away(chest_result):
    rows = dict(measurement_rows(with_qc(chest_result, folded_share=2e-5).record))
    assert rows["Tissue folded onto itself"] == "0.002%"


def test_bone_does_not_dim_the_vessels_of_a_chest_that_is_registered_whole():
    hounsfield = np.full((40, 40, 40), 40, np.float32)
    hounsfield[:, :, :12], hounsfield[:, :, 34:], hounsfield[:, 16:24, 4:8] = -850, 1200, -400
    chest = sitk.GetImageFromArray(hounsfield)
    bound = chest * 0 + 3
    parts = {"fixed": chest, "moving": chest, "error_bound": bound, "uncertainty": bound}
    result = SimpleNamespace(record={"engine": "inr", "similarity": "ncc"}, fixed_to_moving=sitk.Transform(), **parts)
    uri = Views(result, None).overview["after"][0].uri
    middle_row = np.array(Image.open(BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("L"))[160]
    assert middle_row[65] == pytest.approx(255 * 450 / 1050, abs=8)  # the vessel, between lung and 200 HU
