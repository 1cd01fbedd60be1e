"""Optimisers. Those of `torch.optim` import torch's compiler, which alone would add a second to every run."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


class Adam:
    def __init__(self, parameters: Sequence[Tensor], betas: tuple[float, float]) -> None:
        self._parameters = parameters
        self._betas = betas
        self._means = [torch.zeros_like(parameter) for parameter in parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in parameters]
        self._step_count = torch.zeros((), dtype=torch.long)

    def state(self) -> dict[str, Tensor]:
        """Give the optimiser's own tensors, not copies, so that writing into them restores a checkpoint."""
        moments = {f"moment{index}": each for index, each in enumerate(self._means + self._squares)}
        return {"steps": self._step_count, **moments}

    @property
    def _steps(self) -> int:
        return int(self._step_count)

    def descend(self, loss: Tensor, learning_rate: float) -> None:
        self.step(self.gradients(loss), learning_rate)

    def gradients(self, loss: Tensor, *, keep_graph: bool = False) -> Sequence[Tensor]:
        return torch.autograd.grad(loss, self._parameters, retain_graph=keep_graph)

    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        self._step_count += 1
        with torch.no_grad():
            for index, gradient in enumerate(gradients):
                self._means[index].lerp_(gradient, 1 - self._betas[0])
                self._parameters[index].sub_(self._direction(index, gradient), alpha=learning_rate)

    def _direction(self, index: int, gradient: Tensor) -> Tensor:
        return self._normalise(index, gradient, self._means[index])

    def _normalise(self, index: int, gradient: Tensor, mean: Tensor) -> Tensor:
        square = self._squares[index].lerp_(gradient.square(), 1 - self._betas[1])
        mean_bias, square_bias = (1 - beta**self._steps for beta in self._betas)
        return mean / ((square / square_bias).sqrt_() + 1e-8).mul_(mean_bias)


class EigenbasisAdam(Adam):
    """Adam on matrices (..., rows, columns), run in the eigenbases of their gradients' row and column covariances.

    This is the idea of SOAP (Vyas et al. 2024). A SIREN's features are strongly correlated, so it needs fewer steps.
    """

    _REFRESH_STEPS = 10

    def __init__(self, parameters: Sequence[Tensor], betas: tuple[float, float]) -> None:
        super().__init__(parameters, betas)
        self._covariances = [(zeros @ zeros.mT, zeros.mT @ zeros) for zeros in self._means]
        self._bases: dict[int, list[Tensor]] = {}

    def _direction(self, index: int, gradient: Tensor) -> Tensor:
        rows, columns = self._covariances[index]
        rows.baddbmm_(gradient, gradient.mT, beta=self._betas[1])
        columns.baddbmm_(gradient.mT, gradient, beta=self._betas[1])
        if self._steps <= 4 or self._steps % self._REFRESH_STEPS == 0:
            self._bases[index] = [_eigenvectors(rows), _eigenvectors(columns)]
        left, right = self._bases[index]
        step = self._normalise(index, left.mT @ gradient @ right, left.mT @ self._means[index] @ right)
        # After a refresh the running squares still describe the old basis, and would let a step explode.
        return left @ step.clamp_(-1, 1) @ right.mT


class OrthogonalAdam(Adam):
    """Moves each convolution along the orthogonal matrix nearest its mean gradient, as Muon does (Jordan et al. 2024).

    Every filter then learns at one pace, which shortens the training of a small network. Other parameters get Adam.
    """

    def _direction(self, index: int, gradient: Tensor) -> Tensor:
        if gradient.ndim < 3:
            return super()._direction(index, gradient)
        ahead = gradient.lerp(self._means[index], self._betas[0]).flatten(1)
        values, vectors = torch.linalg.eigh((ahead @ ahead.T).double())
        whitening = (vectors * (values + 1e-4 * values.mean() + 1e-30).rsqrt()) @ vectors.T
        return 0.3 * math.sqrt(max(ahead.shape)) * (whitening.float() @ ahead).reshape(gradient.shape)


def _eigenvectors(covariance: Tensor) -> Tensor:
    return torch.linalg.eigh(covariance.double()).eigenvectors.float()


def cosine_decay(step: int, steps: int) -> float:
    return 0.5 + 0.5 * math.cos(math.pi * step / steps)
