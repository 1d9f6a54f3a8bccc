"""A rough Gaussian mixture over a cloud of points, from which samplers make their proposals."""

from dataclasses import dataclass

import numpy as np

from nroy.arrays import Floats, Indices, Mask

MOST_COMPONENTS = 16


@dataclass(frozen=True)
class Gaussian:
    mean: Floats
    axes: Floats
    sds: Floats

    @classmethod
    def fit(cls, points: Floats) -> Gaussian:
        # An SVD resolves slabs a billion times thinner than they are wide; a covariance matrix does not.
        mean = points.mean(axis=0)
        _, lengths, axes = np.linalg.svd(np.linalg.qr(points - mean, mode="r"))
        sds = np.resize(lengths, len(mean)) / np.sqrt(len(points))
        return cls(mean, axes, np.maximum(sds, 1e-15))

    @property
    def log_volume(self) -> float:
        return float(np.log(self.sds).sum())

    def whiten(self, points: Floats) -> Floats:
        return (points - self.mean) @ (self.axes.T / self.sds)

    def colour(self, white: Floats) -> Floats:
        return self.mean + white @ (self.sds[:, None] * self.axes)

    def log_density(self, points: Floats) -> Floats:
        white = self.whiten(points)
        return -0.5 * np.einsum("ij,ij->i", white, white) - self.log_volume


@dataclass(frozen=True)
class Mixture:
    components: tuple[Gaussian, ...]
    weights: Floats

    @classmethod
    def fit(cls, points: Floats) -> Mixture:
        """Halve the cloud, and its halves, while two Gaussians describe a part clearly better than one."""
        waiting, parts = [points], list[Floats]()
        while waiting:
            part = waiting.pop(0)
            side = _best_cut(part) if len(parts) + len(waiting) + 2 <= MOST_COMPONENTS else None
            if side is None:
                parts.append(part)
            else:
                waiting += [part[side], part[~side]]
        return cls(tuple(map(Gaussian.fit, parts)), np.array([len(part) / len(points) for part in parts]))

    def propose(self, points: Floats, step: float | None, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """A move that leaves the mixture invariant, and log q(from) - log q(to).

        A `step` up to 1 is a Crank-Nicolson step within the point's component; None is a fresh draw.
        """
        shares, before = self.compute_membership(points)
        chosen = _choose(
            np.broadcast_to(self.weights[:, None], shares.shape) if step is None else shares, rng
        )
        step = 1.0 if step is None else step
        moved = step * rng.standard_normal(points.shape)
        for index, component in enumerate(self.components):
            rows = chosen == index
            moved[rows] = component.colour(
                np.sqrt(1 - step**2) * component.whiten(points[rows]) + moved[rows]
            )
        return moved, before - self.compute_membership(moved)[1]

    def hop(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Carry each point from its component's mean to another's. It is barred if it has no way back."""
        if (count := len(self.components)) == 1:
            return points, np.full(len(points), -np.inf)
        means = np.array([component.mean for component in self.components])
        start = self.compute_membership(points)[0].argmax(axis=0)
        end = (start + rng.integers(1, count, len(points))) % count
        moved = points + means[end] - means[start]
        return moved, np.where(self.compute_membership(moved)[0].argmax(axis=0) == end, 0, -np.inf)

    def compute_membership(self, points: Floats) -> tuple[Floats, Floats]:
        """Each component's share of each point, and the mixture's log density up to a constant."""
        logs = (
            np.array([part.log_density(points) for part in self.components]) + np.log(self.weights)[:, None]
        )
        top = logs.max(axis=0)
        shares = np.exp(logs - top)
        total = shares.sum(axis=0)
        return shares / total, top + np.log(total)


def _choose(shares: Floats, rng: np.random.Generator) -> Indices:
    return (shares.cumsum(axis=0)[:-1] < rng.random(shares.shape[1])).sum(axis=0)


def _best_cut(points: Floats) -> Mask | None:
    """One side of the cut that gains most likelihood, or None if none pays for its extra parameters."""
    count, dimensions = points.shape
    fewest = 4 * dimensions + 12
    if count < 2 * fewest:
        return None
    whole = Gaussian.fit(points)
    best, most = None, (dimensions + 1) * (dimensions + 2) + 0.02 * count
    for along in _promising_projections(points, whole):
        side = _two_means(along)
        if fewest <= side.sum() <= count - fewest:
            gain = sum(
                len(half) * (whole.log_volume - Gaussian.fit(half).log_volume + np.log(len(half) / count))
                for half in (points[side], points[~side])
            )
            if gain > most:
                best, most = side, gain
    return best


def _promising_projections(points: Floats, whole: Gaussian) -> Floats:
    """Along the longest axis, and along the axis or coordinate that looks most like two lumps."""
    along = np.hstack([whole.whiten(points), (points - whole.mean) / (points.std(axis=0) + 1e-15)])
    squares = along * along
    lumpiness = ((squares * along).mean(axis=0) ** 2 + 1) / ((squares * squares).mean(axis=0) + 1e-15)
    return along[:, np.unique([0, lumpiness.argmax()])].T


def _two_means(values: Floats) -> Mask:
    """The exact split of centred values into two groups of least variance."""
    ordered = np.sort(values)
    sizes = np.arange(1, len(values))
    between = ordered.cumsum()[:-1] ** 2 / (sizes * sizes[::-1])
    return values <= ordered[between.argmax()]
