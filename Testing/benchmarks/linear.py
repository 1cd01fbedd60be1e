"""Rigid registration against ANTs and elastix, between aligned contrasts of one head under known poses.

    python linear.py T1.nii.gz T1GD.nii.gz T2.nii.gz FLAIR.nii.gz --tools rigid deformable ants elastix

Times are CPU seconds on one thread, from two images in memory to a transform and the warped image, with every library
loaded. The peers need `antspyx` and `itk-elastix`.
"""

import argparse
import itertools
import os
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ.update(ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1", OMP_NUM_THREADS="1")  # read when the libraries load

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from neuralreg import Settings, register
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.transforms import map_points


def posed_pairs(paths):
    """For each two images: a name, both images, and points in both. The second is turned by 5-20° and shifted."""
    random = np.random.default_rng(0)
    for first, second in itertools.combinations(paths, 2):
        fixed, moving = (sitk.ReadImage(path, sitk.sitkFloat32) for path in (first, second))
        points = random.permutation(Grid.of(fixed).points_mm(sitk.GetArrayViewFromImage(fixed) > 0))[:1000]
        axis, centre, pose = random.normal(size=3), points.mean(0), np.eye(4)
        turn = Rotation.from_rotvec(random.uniform(5, 20) * axis / np.linalg.norm(axis), degrees=True)
        pose[:3, :3], pose[:3, 3] = turn.as_matrix(), centre - turn.apply(centre) + random.normal(0, 8, 3)
        moving = Grid.of(moving).moved(pose).image(sitk.GetArrayViewFromImage(moving))
        name = " ".join(Path(path).name.split(".")[0].split("_")[-1] for path in (first, second))
        yield name, fixed, moving, points, apply_affine(pose, points)


def ours(model, fixed, moving, folder):
    import neuralreg.inr.pair  # noqa: F401

    start = time.process_time()
    result = register(fixed, moving, settings=Settings(model=model, device="cpu"))
    return result.fixed_to_moving, time.process_time() - start


def ants_rigid(fixed, moving, folder):
    import ants

    images = [ants.image_read(path) for path in _written(folder, fixed, moving)]
    start = time.process_time()
    found = ants.registration(*images, "Rigid", outprefix=f"{folder}/found", random_seed=1)
    return sitk.ReadTransform(found["fwdtransforms"][0]), time.process_time() - start


def elastix_rigid(fixed, moving, folder):
    import itk

    images = [itk.imread(path, itk.F) for path in _written(folder, fixed, moving)]
    parameters = itk.ParameterObject.New()
    stage = parameters.GetDefaultParameterMap("rigid")
    stage["AutomaticTransformInitialization"] = ["true"]
    parameters.AddParameterMap(stage)
    method = itk.ElastixRegistrationMethod.New(*images, parameter_object=parameters, number_of_threads=1)
    start = time.process_time()
    method.Update()
    seconds, found = time.process_time() - start, method.GetTransformParameterObject().GetParameterMap(0)
    centre, pose = (list(map(float, found[key])) for key in ("CenterOfRotationPoint", "TransformParameters"))
    return sitk.Euler3DTransform(centre, *pose[:3], pose[3:]), seconds


def _written(folder, *images):
    paths = [f"{folder}/{number}.nrrd" for number in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        sitk.WriteImage(image, path)
    return paths


TOOLS = {
    **{model: partial(ours, model) for model in ("rigid", "affine", "deformable")},
    "ants": ants_rigid,
    "elastix": elastix_rigid,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("images", nargs="+")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=["rigid"])
    options = parser.parse_args()
    for tool in options.tools:
        rows = []
        for name, fixed, moving, points, truth in posed_pairs(options.images):
            with tempfile.TemporaryDirectory() as folder:
                transform, seconds = TOOLS[tool](fixed, moving, folder)
            rows.append((np.linalg.norm(map_points(transform, points) - truth, axis=1).mean(), seconds))
            print(f"{tool}, {name}: {rows[-1][0]:.2f} mm, {seconds:.1f} s", flush=True)
        print("{}, mean: {:.2f} mm, {:.1f} s".format(tool, *np.mean(rows, 0)), flush=True)


if __name__ == "__main__":
    main()
