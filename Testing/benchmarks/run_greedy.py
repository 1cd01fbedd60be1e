"""Greedy as one whole command that, like ours, writes a transform and a warped image. Needs `picsl-greedy`."""

import argparse
from pathlib import Path

import SimpleITK as sitk
from picsl_greedy import Greedy3D

parser = argparse.ArgumentParser(description=__doc__)
for argument in ("iterations", "fixed", "moving", "output"):
    parser.add_argument(argument)
parser.add_argument("mask", nargs="?")
arguments = parser.parse_args()

paths = {role: getattr(arguments, role) for role in ("fixed", "moving", "mask")}
images = {role: sitk.ReadImage(path, sitk.sitkFloat32) for role, path in paths.items() if path}
command = f"-V 0 -m WNCC 2x2x2 -s 2.0vox 0.5vox -wp 0 -n {arguments.iterations} -i fixed moving -o warp"
greedy = Greedy3D()
greedy.execute(command + " -gm mask" * ("mask" in images), warp=None, **images)
transform = sitk.DisplacementFieldTransform(sitk.Cast(greedy["warp"], sitk.sitkVectorFloat64))

Path(arguments.output).mkdir()
sitk.WriteTransform(transform, f"{arguments.output}/transform.h5")
sitk.WriteImage(sitk.Resample(images["moving"], images["fixed"], transform), f"{arguments.output}/warped.nrrd")
