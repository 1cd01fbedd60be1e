import numpy as np
import pytest
import SimpleITK as sitk
import torch

from backend.helpers import cropped_head, run_command
from neuralreg import correct_brain_shift
from neuralreg.brainshift.generator import Generator, window_likelihoods
from neuralreg.brainshift.posterior import SmoothPrior
from neuralreg.brainshift.weights import SHIPPED, load_generator, read_tensors
from neuralreg.geometry.grid import Grid
from neuralreg.phantoms.brain import brain_shift_phantom
from neuralreg.research.simulation.anatomy import Head
from neuralreg.research.simulation.pairs import AlignedPair
from neuralreg.research.simulation.random_source import RandomSource
from neuralreg.research.simulation.sweep_template import SweepTemplate
from neuralreg.research.training import datasets, trainer
from neuralreg.research.training.datasets import Dataset, split
from neuralreg.research.training.examples import CUBE_VOXELS, ReplayBuffer, warp
from neuralreg.research.training.gan import GAN
from neuralreg.research.training.losses import contrastive_loss
from neuralreg.research.training.plan import Plan

CPU = torch.device("cpu")


def label_map(seed):
    """A small ball of folded white matter, in cortex, in fluid."""
    grid = Grid((44, 44, 44), np.full(3, 1.5), np.full(3, -32.0), np.eye(3))
    points = grid.points_mm(np.ones(grid.shape, bool))
    radius = np.linalg.norm(points, axis=1)
    folded = radius + 3 * np.sin(points / 3 + seed).sum(1)
    labels = np.select([radius > 31, folded > 26, folded > 21], [0, 24, 3], 2)
    return grid.image(
        np.where(np.isin(labels, [2, 3]) & (points[:, 0] < 0), labels + 39, labels).astype(np.uint8).reshape(grid.shape)
    )


@pytest.fixture(scope="module")
def dataset():
    return Dataset([Head.from_labels(label_map(0))], templates=[SweepTemplate.plain()])


@pytest.fixture(scope="module")
def batch(dataset):
    return ReplayBuffer(dataset.draw, RandomSource(0)).batch(2, 4, CPU)


def reaches(loss, network):
    gradients = torch.autograd.grad(loss, list(network.parameters()), retain_graph=True)
    return all(each.isfinite().all() and each.any() for each in gradients)


@pytest.mark.slow
def test_every_loss_term_trains_the_network_that_it_is_meant_for(batch, tmp_path):
    torch.manual_seed(0)
    gan = GAN(Generator())
    loss = contrastive_loss(gan.generator, batch, torch.Generator().manual_seed(0))
    assert reaches(loss, gan.generator.mr_encoder) and reaches(loss, gan.generator.us_encoder)
    terms = gan.loss_terms(batch, Plan(heads=tmp_path))
    assert set(terms.generator) == {"fooling_d1", "fooling_d2", "information", "bayesian"}
    assert set(terms.discriminators) == {"d1", "d2", "information_d1", "information_d2"}
    for name, term in terms.generator.items():
        assert reaches(term, gan.generator.decoder), name
    for name, term in terms.discriminators.items():
        assert reaches(term, gan.discriminators[name[-2:]]), name
    alone = gan.loss_terms(batch, Plan(heads=tmp_path, loss_set="adversarial"))
    assert {*alone.generator, *alone.discriminators} == {"fooling_d1", "fooling_d2", "d1", "d2"}
    only_d2 = gan.loss_terms(batch, Plan(heads=tmp_path, discriminators="d2"))
    assert {*only_d2.generator, *only_d2.discriminators} == {"bayesian", "fooling_d2", "d2", "information_d2"}


def test_the_stated_truth_realigns_an_example():
    image = RandomSource(0).smooth_noise([CUBE_VOXELS] * 3, 5)[0]
    whole = torch.ones_like(image)
    batch = ReplayBuffer(lambda _: AlignedPair(image, whole, image, whole), RandomSource(1)).batch(4, 8, CPU)
    inside = warp(batch.mr_mask, batch.truth_mm) > 0.999
    before, after = ((mr - batch.us)[inside].abs().mean() for mr in (batch.mr, warp(batch.mr, batch.truth_mm)))
    assert after < 0.1 * before


def test_the_first_layer_is_a_plain_3d_convolution():
    layer, volumes = Generator().us_encoder.layers[0][0], RandomSource(0).noise(1, 2, 5, 6, 7)
    torch.testing.assert_close(layer(volumes), torch.nn.functional.conv3d(volumes, layer.weight))


def test_the_window_peaks_at_the_true_displacement():
    features = torch.nn.functional.normalize(RandomSource(0).noise(1, 16, 9, 9, 9))
    peak = window_likelihoods(features, features.roll((1, 0, -2), (2, 3, 4)))[0, :, 4, 4, 4].argmax()
    assert np.unravel_index(int(peak), (5, 5, 5)) == (3, 2, 0)


def test_evidence_across_differently_turned_sheets_gives_the_whole_shift():
    normals = torch.nn.functional.normalize(RandomSource(0).noise(3, 9, 9, 9), dim=0)
    precision, shift = normals[:, None] * normals, torch.tensor([1.0, -2, 0.5])
    mean, variance = SmoothPrior(4)(precision, torch.einsum("ab...,b->a...", precision, shift))
    torch.testing.assert_close(mean[:, 4, 4, 4], shift, atol=0.05, rtol=0)
    assert variance.max() < 0.2 * SmoothPrior(4)(0 * precision, 0 * normals)[1].min()


def test_patients_are_never_on_both_sides():
    for count in range(2, 30):
        training, held_out = split(range(count))
        assert training and held_out and training + held_out == list(range(count))


@pytest.mark.slow
def test_a_resumed_training_ends_like_an_unbroken_one(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_STEPS_PER_CHECKPOINT", 1)
    monkeypatch.setattr(trainer, "_VALIDATION_BATCHES", 1)
    plan = Plan(heads=tmp_path, contrastive_steps=1, adversarial_steps=2)

    def interrupt(line):
        if line.startswith("step 2"):
            raise KeyboardInterrupt

    trainer.Trainer(plan, tmp_path / "whole", CPU).run(dataset, dataset, print)
    with pytest.raises(KeyboardInterrupt):
        trainer.Trainer(plan, tmp_path / "broken", CPU).run(dataset, dataset, interrupt)
    lines = []
    trainer.Trainer(plan, tmp_path / "broken", CPU).run(dataset, dataset, lines.append)
    assert len(lines) == 1
    torch.testing.assert_close(*(read_tensors(tmp_path / name / "checkpoint.npz", "") for name in ("whole", "broken")))


@pytest.mark.slow
def test_the_command_trains_from_label_maps_and_keeps_another_training_safe(tmp_path, capsys):
    for seed in (0, 1):
        sitk.WriteImage(label_map(seed), tmp_path / f"head{seed}.nii.gz")
    command = "train", "-o", tmp_path / "out", "--heads", tmp_path, "--contrastive-steps", 1, "--adversarial-steps"
    assert run_command(*command, 1) == 0
    load_generator(tmp_path / "out/weights.npz", CPU)
    assert "validation error mm" in (tmp_path / "out/curves.svg").read_text()
    assert run_command(*command, 2) == 2 and "other options" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--heads", ".", "--pairs", "absent"), "no patient's folder"),
        (("--pairs", ".", "--sweeps", "."), "--heads"),
        (("--heads", ".", "--loss-set", "adversarial", "--discriminators", "none"), "needs one"),
    ],
)
def test_training_data_is_never_passed_over(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    for seed in (0, 1):
        sitk.WriteImage(label_map(seed), f"head{seed}.nrrd")
    assert run_command("train", "-o", "out", *options) == 2 and message in capsys.readouterr().err


@pytest.mark.slow
def test_fine_tuning_learns_only_from_pairs_that_align_with_confidence(tmp_path, capsys, monkeypatch):
    results = []

    def correct(mr, us, **options):
        """The patients have the same scans, so they are aligned once, and the second is put in doubt."""
        results.append(results[0] if results else correct_brain_shift(mr, us, **options))
        doubted = {**results[0].record, "qc": {"verdict": "review"}}
        return results[0].with_parts(record=doubted) if us.parent.name == "b" else results[0]

    monkeypatch.setattr(datasets, "correct_brain_shift", correct)
    mr, us = cropped_head(brain_shift_phantom())
    for patient in "abc":
        (tmp_path / "pairs" / patient).mkdir(parents=True)
        sitk.WriteImage(mr, tmp_path / "pairs" / patient / "MR.nrrd")
        sitk.WriteImage(us, tmp_path / "pairs" / patient / "us-before.nrrd")
    steps = "--contrastive-steps", 1, "--adversarial-steps", 1
    assert run_command("train", "-o", tmp_path / "out", "--pairs", tmp_path / "pairs", *steps) == 0
    assert capsys.readouterr().out.count("0 heads, 0 sweeps, 1 patients") == 2
    tuned, shipped = read_tensors(tmp_path / "out/weights.npz", ""), read_tensors(SHIPPED, "")
    assert 0 < (tuned["us_encoder.layers.4.weight"] - shipped["us_encoder.layers.4.weight"]).abs().max() < 0.01
