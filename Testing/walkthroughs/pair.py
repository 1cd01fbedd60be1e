"""Check set-up, then the first registration of docs/two-scans.md."""

import slicer

from walkthroughs.common import folder_name


def run(user):
    user.open_module("INRRegistration")
    assert not user.control("job_apply").enabled
    user.press("job_check")
    user.wait_for_job()
    assert "The set-up works" in user.read("job_status"), user.read("job_status")

    user.load_sample("BreathingPhantom")
    user.open_module("INRRegistration")
    assert (
        user.sees("fixed", "moving", "model", "preset", "job_apply")
        and user.control("fixed_mask").currentNode() is None
    )
    user.choose("preset", "fast")
    user.apply()
    [result] = user.logic.results()
    assert user.sees("pair_verdict", "view_fusion", "pair_accept") and user.sees_an_image()
    assert user.read("pair_verdict").startswith("OK"), result.reasons
    assert result.record["region"]["fixed"] == "chest", result.record["region"]
    errors = result.record["landmarks"]
    assert errors["mean_after_mm"] < errors["mean_before_mm"] / 3, errors
    assert folder_name(result.transformNode) == folder_name(result.warpedVolume) == result.name

    user.go_to("Register")
    user.choose("model", "rigid")
    user.apply()
    rigid = user.logic.results()[-1]
    assert rigid.transformNode.IsA("vtkMRMLLinearTransformNode") and user.sees_an_image()
    assert rigid.verdict == "review" and "rigid model cannot follow" in " ".join(rigid.reasons), rigid.reasons

    user.go_to("Register")
    slicer.mrmlScene.RemoveNode(user.control("moving").currentNode())
    assert user.control("moving").currentNode() is None and not user.control("job_apply").enabled
