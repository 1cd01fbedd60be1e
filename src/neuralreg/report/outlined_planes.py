"""The picture of a structure that moves: three planes of the reference frame, with outlines."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.structures import Mask
from neuralreg.report import drawing, pictures
from neuralreg.report.outlines import Shape
from neuralreg.report.planes import densest_point, stacks_through
from neuralreg.report.quantities import Lengths
from neuralreg.report.windows import windows_of

_PIXELS = 384
_NARROWEST_VOXELS = 16
_WINDOW_SAMPLES = 4000


def outlined_planes(image: sitk.Image, masks: Sequence[Mask], lengths: Lengths) -> str:
    """Draw `image` as HTML, with `masks` outlined as `mask-0`, `mask-1` and so on in CSS.

    The planes pass through the first mask and frame the last, neither of which may be empty.
    """
    shapes, grid = [Shape.of(each.image()) if each.inside.size else None for each in masks], Grid.of(image)
    assert shapes[0] and shapes[-1]
    seen = shapes[-1].box.close_up(_NARROWEST_VOXELS * lengths.voxel_mm)
    [window] = windows_of([image], np.random.default_rng(0).uniform(seen.low_mm, seen.high_mm, (_WINDOW_SAMPLES, 3)))
    planes = []
    for stack in stacks_through(densest_point(shapes[0].points_mm), seen, grid):
        uri = pictures.grey_uri(pictures.windowed(stack.cut(image)[0], *window), stack.size_mm, _PIXELS)
        # The last is drawn first, so that it shows where the others lie on it.
        paths = [
            f'<path class="outline mask-{number}" d="{shape.paths(stack)[0]}"/>'
            for number, shape in reversed(list(enumerate(shapes)))
            if shape
        ]
        content = drawing.image(stack, uri) + "".join(paths) + drawing.lettering(stack, 0, lengths)
        picture = drawing.svg(stack, content, "marks")
        planes.append(f'<div class="plane" role="img" aria-label="{stack.name} plane">{picture}</div>')
    return f'<div class="row">{"".join(planes)}</div>'
