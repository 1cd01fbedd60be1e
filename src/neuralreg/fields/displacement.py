"""Operations on displacement fields: volumes of three channels, in LPS mm."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d, interpolate, pad

from neuralreg.fields.volume import Volume, transform_points, upsampled
from neuralreg.geometry.grid import Grid
from neuralreg.runtime.progress import Reporter

_SAFE_DETERMINANT, _EASY_DETERMINANT = 0.05, 0.125
_INVERSE_TOLERANCE_CELLS = 1 / 150


def jacobian_determinants(field: Volume, *, from_far_corner: bool = False) -> Tensor:
    """det(I + ∇u) for each cell between eight voxels, at its first or its opposite corner: [k − 1, j − 1, i − 1]."""
    corner, neighbour = (slice(1, None), slice(-1)) if from_far_corner else (slice(-1), slice(1, None))
    u = torch.einsum("ab,bkji->akji", field.values.new_tensor(field.grid.world_to_index[:3, :3]), field.values)
    edges = []
    for axis in range(3):
        k, j, i = (neighbour if other == axis else corner for other in (2, 1, 0))
        at_corner, beside = u[:, corner, corner, corner], u[:, k, j, i]
        edge = at_corner - beside if from_far_corner else beside - at_corner
        edge[axis] += 1
        edges.append(edge)
    (a, b, c), (d, e, f), (g, h, m) = edges
    return a * (e * m - f * h) - b * (d * m - f * g) + c * (d * h - e * g)


def extended(values: Tensor, known: Tensor) -> Tensor:
    """Values [channel, k, j, i] continued smoothly from where a [1, k, j, i] mask is true to everywhere else."""
    if known.all():
        return values
    weights = known.float()
    sums = _halved(torch.cat([values * weights, weights]))
    coarse = extended(sums[:-1] / sums[-1:].clamp(min=1e-6), sums[-1:] > 0)
    k, j, i = values.shape[1:]
    guess = interpolate(coarse[None], scale_factor=2, mode="trilinear")[0, :, :k, :j, :i]
    values = torch.where(known, values, guess)
    for _ in range(2):
        values = torch.where(known, values, _neighbour_mean(values))
    return values


def composed(first: Volume, second: Volume) -> Volume:
    """The field, on the grid of `first`, that moves points by that and then by `second`."""
    return first.holding(first.values + second.sample(first.centres() + first.values.movedim(0, -1)))


def through(fields: Sequence[Volume], points_mm: Tensor) -> Tensor:
    """Where points (n, 3) end that are moved by one field after the other."""
    for field in fields:
        points_mm = field.displace(points_mm)
    return points_mm


def reach_of(field: Volume, region: Volume) -> float:
    """The length in mm that the displacement exceeds in a twentieth of the region."""
    return float(field.sample(region.points_where_set()[::101]).norm(dim=0).quantile(0.95))


def faded(field: Volume, widths: list[int]) -> Volume:
    """Bring the field smoothly to zero at the grid's edge, across `widths` voxels (i, j, k)."""
    ramps = []
    for length, width in zip(field.grid.size, widths, strict=True):
        positions = torch.arange(length, device=field.values.device)
        inwards = (torch.minimum(positions, positions.flip(0)) / width).clamp(max=1)
        ramps.append(inwards.square() * (3 - 2 * inwards))
    return field.holding(field.values * (ramps[2][:, None, None] * ramps[1][:, None] * ramps[0]))


def eased(field: Volume) -> Volume:
    """The field smoothed a little at the corners of just those cells that it squeezes to under an eighth."""
    shares = pad((1 - _lowest_determinants(field) / _EASY_DETERMINANT).clamp_(0, 1)[None], [0, 1] * 3)
    if not shares.any():
        return field
    for axis in (1, 2, 3):
        shares = torch.maximum(shares, shares.roll(1, axis))
    return field.holding(field.values.lerp(_neighbour_mean(field.values), shares))


def unfolded(field: Volume, report: Reporter) -> tuple[Volume, Tensor]:
    """The field smoothed wherever it folds or nearly does, and how far that moved each voxel's target, in mm."""
    original = field.values
    interior = pad(torch.ones_like(original[:1, 1:-1, 1:-1, 1:-1]), [1] * 6)
    for attempt in range(40):
        report(0)
        unsafe = _lowest_determinants(field) < _SAFE_DETERMINANT
        if not unsafe.any():
            break
        sigma_mm = float(field.grid.spacing_mm.max()) * 1.2**attempt
        nearness = field.holding(pad(unsafe[None].float(), [0, 1] * 3)).blurred(1.5 * sigma_mm).values
        share = (nearness * 100 * 1.5**attempt).clamp(max=1) * interior
        field = field.holding(field.values.lerp(field.blurred(sigma_mm).values, share))
    return field, (field.values - original).square().sum(0).sqrt()


def inverted(field: Volume, report: Reporter) -> Volume:
    """Invert a field u that is zero at its edge: find the v for which x + u(x) = y gives y + v(y) = x."""
    if field.values[0].numel() < 50_000:
        return inverted_from([field], field.holding(-field.values), report)
    # Most iterations are spent getting near, which a grid of an eighth the size does as well.
    coarse = inverted(field.strided(field.values[:, ::2, ::2, ::2].contiguous(), 2), report)
    return inverted_from([field], field.holding(upsampled(coarse.values, 2, field.grid.shape)), report)


def inverted_from(fields: Sequence[Volume], guess: Volume, report: Reporter, most_steps: int = 60) -> Volume:
    """Invert fields that follow each other by iteration, starting from `guess` and on its grid."""
    targets = guess.centres().view(-1, 3).T.contiguous()
    inverse = guess.values.flatten(1).clone()
    active = torch.arange(inverse.shape[1], device=inverse.device)
    shifts, rates = inverse, torch.ones_like(inverse[:1])
    misses = through(fields, (targets + shifts).T).T - targets
    tolerance_mm = _INVERSE_TOLERANCE_CELLS * float(fields[0].grid.spacing_mm.max())
    for _ in range(most_steps):
        report(0)
        unsettled = (misses.square().sum(0) > tolerance_mm**2).nonzero()[:, 0]
        if not len(unsettled):
            break
        active = active[unsettled]
        shifts, misses, rates, targets = (each.index_select(1, unsettled) for each in (shifts, misses, rates, targets))
        shifts = shifts - rates * misses
        previous, misses = misses, through(fields, (targets + shifts).T).T - targets
        # A secant step for each point: plain iteration diverges where tissue stretches to twice its length.
        gain = 1 - (previous * misses).sum(0) / previous.square().sum(0)
        rates = (rates / gain.clamp(min=0.5)).clamp(0.05, 2)
        inverse.index_copy_(1, active, shifts)
    return guess.holding(inverse.view(3, *guess.grid.shape))


def sharpened(field: Volume) -> Volume:
    """The field less a twelfth of its second differences: on average, that is what linear interpolation adds to it."""
    inner = (1.5 * field.values - 0.5 * _neighbour_mean(field.values))[:, 1:-1, 1:-1, 1:-1]
    values = field.values.clone()
    values[:, 1:-1, 1:-1, 1:-1] = inner
    return field.holding(values)


def corners_of_cells_with(region: Volume, grid: Grid) -> Volume:
    """Mark the voxels of `grid` that are needed to interpolate at any point of the region."""
    values = region.values.new_zeros(1, *grid.shape)
    cells = transform_points(values.new_tensor(grid.world_to_index), region.points_where_set()).long()
    # A lattice is laid around a sample of the region's points, so a stray speck can lie beyond it.
    i, j, k = (along.clamp(0, max(length - 2, 0)) for along, length in zip(cells.T, grid.size, strict=True))
    values[0, k, j, i] = 1
    corners = Volume(values, grid)
    for axis in (1, 2, 3):
        values = torch.maximum(values, values.roll(1, axis))
    # Thick slices hold more than the cells that their voxels' centres fall in.
    return corners.holding(torch.maximum(values, region.sample_nearest(corners.centres())))


def _lowest_determinants(field: Volume) -> Tensor:
    return torch.minimum(jacobian_determinants(field), jacobian_determinants(field, from_far_corner=True))


def _halved(values: Tensor) -> Tensor:
    k, j, i = values.shape[1:]
    return avg_pool3d(pad(values, [0, i % 2, 0, j % 2, 0, k % 2]), 2)


def _neighbour_mean(values: Tensor) -> Tensor:
    v = pad(values, [1] * 6, "replicate")
    inner, before, after = slice(1, -1), slice(None, -2), slice(2, None)
    total = v[:, before, inner, inner] + v[:, after, inner, inner]
    for j, i in ((before, inner), (after, inner), (inner, before), (inner, after)):
        total += v[:, inner, j, i]
    return total / 6
