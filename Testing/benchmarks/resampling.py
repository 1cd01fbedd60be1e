"""CPU time of `resample` against `sitk.Resample`, on one thread, for a 512 × 512 × 150 CT.

python Testing/benchmarks/resampling.py

The transform is a registration of the breathing phantom: an affine part after a displacement field.
"""

import time
from functools import partial
from statistics import median

import numpy as np
import SimpleITK as sitk

from neuralreg import Settings, register
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg.phantoms.breathing import breathing_phantom

ROUNDS = 3


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def main():
    chest = breathing_phantom(spacing_mm=5)
    result = register(chest.fixed, chest.moving, settings=Settings(preset="fast", steps=90))
    grid = Grid.of(chest.fixed).with_size(np.array([512, 512, 150]))
    ct, mask = resample(chest.moving, grid, fill=-1000), resample(chest.moving_mask, grid, fill=0, nearest=True)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    for name, image, transform, nearest in (
        ("CT, linear", ct, result.fixed_to_moving, False),
        ("mask, nearest", mask, result.fixed_to_moving, True),
        ("error bound, nearest, no transform", result.error_bound, sitk.Transform(), True),
    ):
        ours = partial(resample, image, grid, transform, fill=0, nearest=nearest)
        itk = partial(sitk.Resample, image, ct, transform, sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear)
        # In turns, so that a busy machine slows both alike.
        ours_s, itk_s = map(median, zip(*((cpu_seconds(ours), cpu_seconds(itk)) for _ in range(ROUNDS)), strict=True))
        print(f"{name}: {ours_s:.2f} s against ITK's {itk_s:.2f} s, {itk_s / ours_s:.1f} times as fast")


if __name__ == "__main__":
    main()
