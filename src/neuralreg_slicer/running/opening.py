"""Bringing a result folder into the scene, to review it away from the computer that made it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

import neuralreg
from neuralreg.results import folder as result_folder
from neuralreg_slicer.conversion.markups import add_markups
from neuralreg_slicer.conversion.volumes import image_from_volume
from neuralreg_slicer.engines import ENGINES, INR
from neuralreg_slicer.jobs.whole_head import with_whole_head
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import side_of
from neuralreg_slicer.running.inputs import PairInputs
from neuralreg_slicer.running.pair import PairRun
from neuralreg_slicer.scene import Node, all_or_nothing


def open_result(folder: str | os.PathLike[str], fixed: Node, moving: Node, **choices: Any) -> PairResult:
    """Raises `InputError` unless the volumes are those that the folder was made from. `choices` are the run's."""
    inputs = PairInputs(
        {"fixed": fixed, "moving": moving}, ENGINES.get(result_folder.read_record(folder)["engine"], INR)
    )
    images = [image_from_volume(space.volume, space.to_world(space.volume)) for space in inputs.spaces().values()]
    saved = neuralreg.load_result(folder, *images)
    saved = with_whole_head(saved) if inputs.engine.fixed_is_sweep else saved
    subject = saved.record.get("case_label") or Path(folder).resolve().name
    lists = {}
    with all_or_nothing():
        if errors := saved.landmark_errors:
            for side, points_mm in (("fixed", errors.fixed_mm), ("moving", errors.moving_mm)):
                lists[f"{side}_landmarks"] = add_markups(neuralreg.Landmarks(points_mm, errors.labels), "", side)
        run = PairRun(replace(inputs, given={**inputs.given, **lists}), subject=subject, **choices)
        run.note_inputs()
        result = run.add(saved)
        for role, markups in lists.items():
            result.own(markups, _("{image} landmarks").format(image=inputs.engine.side_names[side_of(role)]))
        return result
