"""What the simulation takes from a real MR and a real sweep, on generated ones whose make-up is known."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from backend.test_training import label_map
from neuralreg.geometry.grid import Grid
from neuralreg.preparation.scans import Source
from neuralreg.preparation.sweeps import prepare_sweep
from neuralreg.research.simulation.anatomy import Head
from neuralreg.research.simulation.pairs import simulate_pair
from neuralreg.research.simulation.random_source import RandomSource
from neuralreg.research.simulation.sweep_template import SweepTemplate

CENTRE_MM, TUMOUR_MM = np.array([12.0, -30, 45]), np.array([22.0, 0, 0])
OBLIQUE = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix() * [1, -1, 1]


@pytest.mark.parametrize("with_skull", [True, False])
def test_a_head_from_an_mr_has_each_tissue_where_it_was_drawn(with_skull):
    grid = Grid.around(CENTRE_MM[None], 2, OBLIQUE, 70)
    offsets = (grid.points_mm(np.ones(grid.shape, bool)) - CENTRE_MM).reshape(*grid.shape, 3)
    radius, tumour = np.linalg.norm(offsets, axis=-1), np.linalg.norm(offsets - TUMOUR_MM, axis=-1) < 6
    # Ventricle, white matter, cortex, skull and scalp, under a bias field.
    shells = [radius < 7, tumour, radius < 34, radius < 42, radius < 50, radius < 54]
    t1 = np.select(shells, [90, 300, 500, 340, 30, 600], 5) * (1 + offsets[..., 1] / 400)
    t1 = t1 if with_skull else t1 * (radius < 42)
    t2 = np.select(shells, [900, 600, 300, 300, 30, 30], 0.0)
    head = Head.from_mr(grid.image(t1), [grid.image(t2)], grid.image(4 * tumour.astype(np.uint8)))

    places = {"ventricle": [0, 0, 0], "white": [0, -29, 0], "tumour": TUMOUR_MM, "cortex": [0, 39, 0]}
    points_mm = torch.tensor(CENTRE_MM + np.array([*places.values(), [0, 0, 52]]), dtype=torch.float32)[None, None]
    tissues, second_contrast = head.sample(points_mm, 1)
    for number, name in enumerate(["ventricle", "white", "tumour"]):
        np.testing.assert_allclose(getattr(tissues, name)[0, 0], np.eye(5)[number], atol=0.05, err_msg=name)
    assert not tissues.fluid[0, 0, :3].any()
    np.testing.assert_allclose(tissues.depth_mm[0, 0, [1, 3, 4]], [13, 3, -10], atol=2.5)
    assert head.image_count == 2
    np.testing.assert_allclose(second_contrast[0, 0, 1:3], [1, 2], atol=0.05)  # relative to the brain's median
    np.testing.assert_allclose(np.linalg.norm(head.surface_mm - CENTRE_MM, axis=1), 41, atol=3.5)
    np.testing.assert_allclose(head.centre_mm, CENTRE_MM, atol=3)


@pytest.mark.parametrize(("axis", "sign"), [(2, 1), (2, -1), (0, 1), (1, -1)])
def test_a_template_finds_the_beam_and_the_probe_and_keeps_speckle_but_not_anatomy(axis, sign):
    grid = Grid((48, 48, 48), np.ones(3), np.array([5.0, -20, 10]), np.eye(3))
    indices = np.indices(grid.shape)[::-1]
    depth = 23.5 + sign * (indices[axis] - 23.5)
    fan = (np.abs(indices - 23.5) < 20).all(0) & (np.abs(indices[axis - 2] - 23.5) < 10 + depth / 4)
    # Speckle is finest along the beam, and echoes fade with depth.
    noise = np.random.default_rng(0).normal(size=grid.shape)
    speckle = ndimage.gaussian_filter(noise, np.where(np.arange(3) == axis, 0.3, 1.2)[::-1])
    speckle *= 0.15 / speckle.std()
    sheet = indices[axis - 1] == 24
    sweep = prepare_sweep(
        Source("US", grid.image(fan * 100 * np.exp(speckle - depth / 40) * (1 + sheet * (depth > 25))))
    )
    template, own_grid = SweepTemplate.from_sweep(sweep), Grid.of(sweep.intensity)

    beam = sign * np.eye(3)[axis]
    assert own_grid.direction @ template.beam @ beam > 0.99
    from_near_face = own_grid.to_world(template.probe) - grid.to_world(23.5 - 19 * beam)
    assert abs(from_near_face @ beam) < 2.5 and np.linalg.norm(from_near_face) < 12

    def on_the_sweep(values, where):
        index = own_grid.to_index(grid.points_mm(where))
        return ndimage.map_coordinates(values.numpy(), index.T[::-1], order=1)

    inner = ndimage.binary_erosion(fan, iterations=4)
    assert on_the_sweep(template.fan, inner).min() == 1 and template.fan.sum() <= 1.05 * fan.sum()
    assert np.corrcoef(on_the_sweep(template.texture, inner), speckle[inner])[0, 1] > 0.6
    assert on_the_sweep(template.texture, inner & sheet & (depth > 28)).mean() < 0.5 * np.log(2)
    near, far = (on_the_sweep(template.gain, inner & (depth == each)).mean() for each in (14, 34))
    assert near / far == pytest.approx(np.exp(20 / 40), rel=0.15)
    on_sheet, elsewhere = inner & sheet & (depth > 28), inner & (np.abs(indices[axis - 1] - 24) > 3)
    assert on_the_sweep(template.anatomy.sulcus, on_sheet).mean() > 0.7
    assert on_the_sweep(template.anatomy.sulcus, elsewhere).mean() < 0.15


def test_a_real_sweep_gets_an_mr_that_shows_its_sulci():
    grid = Grid((40, 40, 40), np.ones(3), np.zeros(3), np.eye(3))
    folds = np.abs(RandomSource(0).smooth_noise(grid.shape, 6)[0].numpy()) < 0.1
    voxels = np.pad((100.0 + 200 * folds)[2:-2, 2:-2, 2:-2], 2)
    template, head = (
        SweepTemplate.from_sweep(prepare_sweep(Source("US", grid.image(voxels)))),
        Head.from_labels(label_map(0)),
    )

    def likeness(seed):
        pair = simulate_pair(head, template, 33, RandomSource(seed), real_sweep=True)
        inside = ndimage.binary_erosion(pair.us_mask.numpy(), iterations=3)
        us, mr = (ndimage.gaussian_laplace(each.numpy(), 1.2) for each in (pair.us, pair.mr))
        return [abs(np.corrcoef(us[inside], np.roll(mr, steps, (0, 1, 2))[inside])[0, 1]) for steps in (0, 4)]

    aligned, displaced = np.mean([likeness(seed) for seed in range(7)], 0)
    assert aligned > 3 * displaced
