"""A Gaussian process over architectures. It learns which decisions matter, and how noisy the results are."""

from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module

import numpy as np
from threadpoolctl import ThreadpoolController

from general_controller.decisions import DecisionSpace, Genes
from general_controller.strategies.features import Features
from general_controller.strategies.history import History, Numbers

_USUAL_SIGNAL, _USUAL_NOISE, _USUAL_DISTANCE = 2.0, 0.05, 0.7
_MOST_FITTED = 600  # A step on more results would take longer than the proposal that follows it.
_LEAST_NOISE = 1e-3  # Keeps the kernel well conditioned.
# Standard deviations of the priors on the logarithms: signal, noise and distance, then each family and each owner.
_SHARED_PRIORS, _FAMILY_PRIOR, _OWNER_PRIOR = (1.0, 1.5, 1.0), 1.0, 0.7
_RATE, _MOMENTUM, _DECAY, _DAMPING = 0.15, 0.5, 0.9, 0.1


def one_thread() -> AbstractContextManager[object]:
    """NumPy and SciPy each have a pool of threads. Used in turn, each pool spins while the other works."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    import_module("scipy.linalg")  # Only pools that are loaded are found.
    return ThreadpoolController()


class Kernel:
    """`signal * exp(-squared distance)` between weighted features, with `noise` on each result.

    A column's weight is the product of three factors: one for all, its family's and its owner's. With few results the
    priors hold the factors near 1, and with many the decisions that do not matter drop out.
    """

    def __init__(self, space: DecisionSpace) -> None:
        self._features = features = Features(space)
        families, owners = len(set(features.families)), len(set(features.owners))
        self._priors = np.array([*_SHARED_PRIORS, *[_FAMILY_PRIOR] * families, *[_OWNER_PRIOR] * owners])
        # For each column, where its three factors are in `fit`.
        self._factors = np.stack(
            [np.full_like(features.owners, 2), 3 + features.families, 3 + families + features.owners]
        )
        # The logarithms of the factors, and Adam's two moments for them.
        self.fit = np.zeros((3, len(self._priors)))

    @property
    def signal(self) -> float:
        return _USUAL_SIGNAL * np.exp(self.fit[0, 0])

    @property
    def noise(self) -> float:
        return _USUAL_NOISE * np.exp(self.fit[0, 1]) + _LEAST_NOISE

    def points(self, rows: Genes) -> Numbers:
        return self._features(rows) * np.sqrt(_USUAL_DISTANCE * np.exp(self.fit[0, self._factors].sum(axis=0)))

    def between(self, first: Numbers, second: Numbers) -> Numbers:
        exponents = first @ second.T
        exponents *= 2
        exponents -= np.einsum("ij,ij->i", first, first)[:, None] - np.log(self.signal)
        exponents -= np.einsum("ij,ij->i", second, second)
        return np.exp(exponents, out=exponents)

    def gradient(self, history: History) -> Numbers:
        """Of the log posterior of the factors' logarithms."""
        model = Posterior(self, history)
        slopes = np.outer(model.weights, model.weights) - model.whitener.T @ model.whitener
        by_noise = np.trace(slopes) * (self.noise - _LEAST_NOISE) / 2
        slopes *= model.prior
        by_column = np.einsum("ic,ic->c", model.points, slopes @ model.points) - slopes.sum(axis=0) @ model.points**2
        gradient = np.bincount(self._factors.ravel(), np.tile(by_column, 3), len(self._priors)).astype(float)
        gradient[:2] = slopes.sum() / 2, by_noise
        return gradient - self.fit[0] / self._priors**2

    def improve(self, history: History) -> None:
        """One step uphill. The history changes little between steps, so the fit keeps up without starting again."""
        logarithms, mean, square = self.fit
        gradient = self.gradient(history.thinned(_MOST_FITTED))
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _DECAY) * (gradient**2 - square)
        logarithms += _RATE * mean / np.sqrt(square + _DAMPING)


class Posterior:
    """What the history says of any architecture's normal score. `unscored` rows lower variances and move no mean."""

    def __init__(self, kernel: Kernel, history: History, unscored: Genes | None = None) -> None:
        from scipy.linalg import cholesky, lapack

        self._kernel = kernel
        self._told = told = len(history)
        self.points = kernel.points(history.genes if unscored is None else np.concatenate([history.genes, unscored]))
        self.prior = kernel.between(self.points, self.points)
        covariance = self.prior.copy()
        covariance.flat[:: len(covariance) + 1] += kernel.noise
        if history.rounds.min() < history.rounds.max():
            covariance[:told, :told] += history.same_round()
        factor = cholesky(covariance.T, overwrite_a=True, check_finite=False)  # Transposed, it needs no copy.
        # The inverse of the Cholesky factor. Its leading block is that of the results alone.
        self.whitener = lapack.dtrtri(factor, overwrite_c=True)[0].T
        self.weights = self.whitener[:told, :told] @ history.normal_scores() @ self.whitener[:told]

    def fitted(self, roughness: float) -> Numbers:
        """The mean at each result, without its round's level. `roughness` is the part of the noise to count as real."""
        return (self.prior @ self.weights + roughness * self.weights)[: self._told]

    def marginal(self, rows: Genes) -> tuple[Numbers, Numbers]:
        """Means and variances."""
        means, explained = self._explained(self._kernel.points(rows))
        return means, self._kernel.signal - np.einsum("ij,ij->j", explained, explained)

    def joint(self, rows: Genes) -> tuple[Numbers, Numbers]:
        """Means and covariance."""
        points = self._kernel.points(rows)
        means, explained = self._explained(points)
        return means, self._kernel.between(points, points) - explained.T @ explained

    def _explained(self, points: Numbers) -> tuple[Numbers, Numbers]:
        between = self._kernel.between(self.points, points)
        return self.weights @ between, self.whitener @ between
