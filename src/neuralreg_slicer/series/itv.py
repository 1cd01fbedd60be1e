"""Adding the unions of a series' carried segments to the scene."""

import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.workflows.series.itv import ITV_RGB
from neuralreg_slicer.conversion.masks import BINARY_LABEL_MAP
from neuralreg_slicer.results.itvs import itvs_of
from neuralreg_slicer.results.series import SeriesResult
from neuralreg_slicer.scene import Node, add_node, all_or_nothing
from neuralreg_slicer.series.carried import oriented_voxels

_FILL_OPACITY = 0.1


def add_itv(result: SeriesResult) -> Node:
    """Add a new segmentation that has the union over the frames of each carried segment, and return it."""
    if not (itvs := itvs_of(result)):
        raise InputError(_('"{name}" carried no segment. Register again, and carry one.').format(name=result.name))
    with all_or_nothing():
        node = add_node("vtkMRMLSegmentationNode", "")
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetOpacity2DFill(_FILL_OPACITY)
        for itv in itvs:
            segment = slicer.vtkSegment()
            segment.SetName(itv.name)
            segment.SetColor(*(each / 255 for each in ITV_RGB))
            segment.AddRepresentation(BINARY_LABEL_MAP, oriented_voxels(itv.union.image()))
            node.GetSegmentation().AddSegment(segment)
        return result.own(node, _("ITV"))
