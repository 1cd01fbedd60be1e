"""The figures and the union of the segments that a series carried."""

import numpy as np
import pytest
import slicer

from neuralreg import InputError
from neuralreg_slicer.results.itvs import motions_of
from slicer_tests import scenes
from slicer_tests.series_scenes import add_series, proxy_of, register, to_frame
from slicer_tests.test_panel import choose

pytestmark = pytest.mark.slow


def voxels(node, number, frame):
    return slicer.util.arrayFromSegmentBinaryLabelmap(node, node.GetSegmentation().GetNthSegmentID(number), frame) > 0


def test_a_saved_series_gives_each_segments_motion_and_union(panel, logic, tmp_path):
    choose(panel.mode, "series")
    sequence = add_series()
    balls = scenes.add_balls(proxy_of(sequence), **{"<b>GTV": (0, 0, 0), "node": (0, 4, 0)})
    inside_lps = scenes.voxel_centres_ras(proxy_of(sequence))[voxels(balls, 0, proxy_of(sequence))] * scenes.FLIP
    register(sequence, [scenes.add_points(), balls], {3: "failed"}, outputs=["warped"])
    scenes.save_and_reload(tmp_path)
    [result], box = logic.series_results(), panel.series_box.segment_box
    scenes.pick(panel.series_box.selector, result.node)

    moved_mm = np.array([(to_frame(inside_lps, number) - inside_lps).mean(0) for number in range(3)])
    np.testing.assert_allclose(motions_of(result)[0].displacement_mm, [*moved_mm, [np.nan] * 3], atol=0.1)
    assert box.figures_label.text.startswith("<b>GTV: ") and "mm left–right" in box.figures_label.text
    box.itv_button.click()
    assert "may be too small" in box.status_label.text
    itv, frame = result.owned[-1], result.proxy(result.get("sequence"))
    assert itv.GetSegmentation().GetNthSegment(1).GetName() == "INCOMPLETE (3 of 4 frames) ITV of node"
    for number in range(2):
        union = False
        for shown in range(3):
            result.show_frame(shown)
            union |= voxels(result.proxy(result.carriedSequences[1]), number, frame)
        assert np.array_equal(voxels(itv, number, frame), union)
    report = scenes.export(panel, tmp_path / "report.html")
    assert "&lt;b&gt;GTV" in report and "<b>GTV" not in report and report.count("data:image/jpeg") == 6


def test_a_series_without_segments_has_no_union(logic):
    with pytest.raises(InputError, match="carried no segment"):
        logic.add_itv(register(add_series(["0", "50"]), [scenes.add_points()], outputs=[]))
