"""The D²BGAN's loss terms, numbered as in its paper, and the contrastive loss that comes before them."""

import torch
from torch import Tensor

from neuralreg.brainshift.generator import (
    CELL_STRIDE,
    ENCODER_REACH,
    FEATURE_STRIDE,
    SHARPNESS,
    Generator,
    network_input,
    voxel_volume,
)
from neuralreg.brainshift.posterior import Posterior
from neuralreg.fields.similarity import INTENSITY_LIMIT, normalised_mutual_information
from neuralreg.fields.volume import subsampled
from neuralreg.research.training.examples import TrainingBatch

_QUERIES = 768
_FAR_QUERY_STRIDE = 4
_FAR_WEIGHT = 0.3
_GROSS_ERROR_MM = 2.0
_MATCHING_WEIGHT = 0.05
"""Small, because neighbouring features overlap and so their likelihoods are far from independent."""


def contrastive_loss(generator: Generator, batch: TrainingBatch, random: torch.Generator) -> Tensor:
    """Compute the InfoNCE loss of matching ultrasound to MR features, among near neighbours and among all."""
    us_features = generator.us_encoder.inner(network_input(batch.us, batch.us_mask))
    mr_features = generator.mr_encoder.inner(network_input(batch.mr, batch.mr_mask))
    inner = slice(ENCODER_REACH, -ENCODER_REACH, FEATURE_STRIDE)
    us_masks, mr_masks = (mask[..., inner, inner, inner] for mask in (batch.us_mask, batch.mr_mask))
    with torch.autocast(batch.us.device.type, enabled=False):
        queries, answers, nearby = [], [], []
        for us, mr, us_mask, mr_mask, truth in zip(
            us_features, mr_features, us_masks, mr_masks, batch.truth_mm, strict=True
        ):
            points = voxel_volume(us_mask, FEATURE_STRIDE).points_where_set()
            targets = voxel_volume(truth, CELL_STRIDE).displace(points + ENCODER_REACH) - ENCODER_REACH
            answerable = voxel_volume(mr_mask, FEATURE_STRIDE).sample_nearest(targets)[0].nonzero()[:, 0]
            chosen = answerable[torch.randperm(len(answerable), generator=random)[:_QUERIES].to(points.device)]
            queries.append(SHARPNESS * us.flatten(1)[:, us_mask.flatten().nonzero()[chosen, 0]].T)
            answers.append(voxel_volume(mr, FEATURE_STRIDE).sample(targets[chosen]).T)
            nearby.append(_nearby_log_sum(queries[-1], mr, mr_mask, targets[chosen]))
        asked, keys = torch.cat(queries), mr_features.movedim(1, -1)[mr_masks[:, 0] > 0]
        # In chunks that stay in the cache.
        everywhere = torch.cat([(chunk @ keys.T).logsumexp(1) for chunk in asked[::_FAR_QUERY_STRIDE].split(64)])
        at_truth = (asked * torch.cat(answers)).sum(1)
        far, near = everywhere - at_truth[::_FAR_QUERY_STRIDE], torch.cat(nearby) - at_truth
        return (_FAR_WEIGHT * _FAR_QUERY_STRIDE * far.sum() + near.sum()) / max(len(asked), 1)


def _nearby_log_sum(queries: Tensor, mr: Tensor, mr_mask: Tensor, targets_mm: Tensor) -> Tensor:
    """Sum over the 4 × 4 × 4 features around each target. Telling these apart makes a match precise."""
    size = mr.shape[-1]
    corner = (targets_mm / FEATURE_STRIDE).floor().long().clamp(1, size - 3) - 1
    steps = torch.tensor([1, size, size**2], device=mr.device)
    offsets = torch.cartesian_prod(*[torch.arange(4, device=mr.device)] * 3)
    indices = (corner * steps).sum(1, keepdim=True) + (offsets * steps).sum(1)
    keys = mr.flatten(1).T.contiguous().index_select(0, indices.flatten()).view(*indices.shape, len(mr))
    return ((keys * queries[:, None]).sum(-1) - 30 * (1 - mr_mask.flatten()[indices])).logsumexp(1)


def generator_adversarial_loss(fake: Tensor, inside: Tensor) -> Tensor:
    """Compute one term of Eq. 2, in its non-saturating form, from a discriminator's `fake` scores `inside` a mask."""
    return -_mean(fake.log(), inside)


def discriminator_loss(real: Tensor, fake: Tensor, inside: Tensor) -> Tensor:
    """Compute Eq. 3 or 4 from a discriminator's scores for `real` and `fake` images `inside` a mask."""
    return -_mean(real.log() + (1 - fake).log(), inside)


def misalignment_loss(scores: Tensor, errors_mm: Tensor, inside: Tensor) -> Tensor:
    """Penalise D₁'s `scores` for an image wherever its `errors_mm` are gross, so that it learns to judge each place."""
    return -_mean((1 - scores).log() * (errors_mm > _GROSS_ERROR_MM), inside)


def mutual_information(first: Tensor, second: Tensor, mask: Tensor) -> Tensor:
    """Compute (batch,) values between the network inputs `first` and `second` (batch, 1, k, j, i) within `mask`."""
    first, second, mask = (subsampled(each, 3).flatten(1) for each in (first, second, mask))
    return normalised_mutual_information(first * INTENSITY_LIMIT / 2, second * INTENSITY_LIMIT / 2, mask)


def discriminator_information_loss(fake: Tensor, fake_information: Tensor, real_information: Tensor) -> Tensor:
    """Compute a differentiable form of Eq. 5 or 6.

    It draws each image's mean `fake` score towards half the ratio of its mutual information, `fake_information`, to the
    aligned image's, `real_information`.
    """
    closeness = torch.minimum(fake_information, real_information) / torch.maximum(fake_information, real_information)
    return (fake.flatten(1).mean(1) - 0.5 * closeness.detach().nan_to_num().clamp(0, 1)).square().mean()


def bayesian_loss(posterior: Posterior, us_features: Tensor, mr_features: Tensor, batch: TrainingBatch) -> Tensor:
    """Compute Eq. 7: the negative log probability of the `batch`'s true displacement under the `posterior`.

    A small term also asks that `us_features` and `mr_features` match at the posterior's mean.
    """
    inside = subsampled(batch.us_mask, CELL_STRIDE)
    squared_error = (posterior.mean_mm - batch.truth_mm).square().mean(1, keepdim=True)
    negative_log_likelihood = 1.5 * (squared_error * (-posterior.log_variance).exp() + posterior.log_variance)
    # Weighting by the spread keeps hard places from being explained away as uncertain.
    negative_log_likelihood = negative_log_likelihood * (posterior.log_variance.detach() / 2).exp()
    matched = []
    for mr, mean in zip(mr_features, posterior.mean_mm, strict=True):
        targets = voxel_volume(mean, CELL_STRIDE).centres() + mean.movedim(0, -1)
        matched.append(voxel_volume(mr, FEATURE_STRIDE).sample(targets))
    us_in_cells = subsampled(us_features, CELL_STRIDE // FEATURE_STRIDE)
    likelihood = SHARPNESS * (us_in_cells * torch.stack(matched)).sum(1, keepdim=True)
    return _mean(negative_log_likelihood - _MATCHING_WEIGHT * likelihood, inside)


def _mean(values: Tensor, inside: Tensor) -> Tensor:
    return (values * inside).sum() / (inside.sum() + 1)
