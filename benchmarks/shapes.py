"""Regions of the unit cube whose volume, and whose uniform distribution, are known exactly.

`uniforms` maps points that are uniform over a shape to columns that are each uniform on (0, 1).
"""

from functools import cached_property

import numpy as np
from scipy import special, stats


def ball_volume(dimensions):
    return np.pi ** (dimensions / 2) / special.gamma(dimensions / 2 + 1)


def ball_uniforms(offsets):
    """For points in the unit ball: the share of it nearer the centre, and below each coordinate."""
    dimensions = offsets.shape[1]
    half = (dimensions + 1) / 2
    inward = np.linalg.norm(offsets, axis=1) ** dimensions
    return np.column_stack([inward, special.betainc(half, half, (offsets + 1) / 2)])


class Shape:
    def __init__(self, dimensions, volume):
        self.dimensions, self.volume, self.scored = dimensions, volume, 0

    def score(self, unit, limit=np.inf):
        self.scored += len(unit)
        return self.distance(unit) ** 2


class Ball(Shape):
    def offsets(self, unit):
        return (unit - 0.48) / (self.volume / ball_volume(self.dimensions)) ** (1 / self.dimensions)

    def distance(self, unit):
        return np.linalg.norm(self.offsets(unit), axis=1)

    def uniforms(self, unit):
        return ball_uniforms(self.offsets(unit))


class Ring(Shape):
    """A tube around a circle, in the first five inputs. Any others are free."""

    RADIUS = 0.3

    def offsets(self, unit):
        across = min(self.dimensions, 5) - 1
        tube = (self.volume / (2 * np.pi * self.RADIUS * ball_volume(across))) ** (1 / across)
        outward = np.hypot(*(unit[:, :2] - 0.5).T) - self.RADIUS
        return np.column_stack([outward, unit[:, 2:5] - 0.5]) / tube

    def distance(self, unit):
        return np.linalg.norm(self.offsets(unit), axis=1)

    def uniforms(self, unit):
        angle = np.arctan2(*(unit[:, :2] - 0.5).T) / (2 * np.pi) + 0.5
        # The outer side of the tube is the larger, so only symmetric measures keep the ball's law.
        return np.column_stack([angle, np.delete(ball_uniforms(self.offsets(unit)), 1, axis=1), unit[:, 5:]])


class Blobs(Shape):
    """Two equal boxes, in opposite corners of the cube."""

    def offsets(self, unit):
        half_side = (self.volume / 2) ** (1 / self.dimensions) / 2
        return (unit - np.where(unit.mean(axis=1, keepdims=True) < 0.5, 0.22, 0.78)) / half_side

    def distance(self, unit):
        return np.abs(self.offsets(unit)).max(axis=1)

    def uniforms(self, unit):
        within = (self.offsets(unit) + 1) / 2
        which = (unit.mean(axis=1) > 0.5) + within[:, 0]
        return np.column_stack([which / 2, self.distance(unit) ** self.dimensions, within])


class Slab(Shape):
    """A thin sheet at a slant to every axis."""

    @cached_property
    def area(self):
        return stats.irwinhall.pdf(0.4 * self.dimensions, self.dimensions)

    def offsets(self, unit):
        return (unit.sum(axis=1) - 0.4 * self.dimensions) * 2 * self.area / self.volume

    def distance(self, unit):
        return np.abs(self.offsets(unit))

    def uniforms(self, unit):
        rest, total = stats.irwinhall(self.dimensions - 1), 0.4 * self.dimensions
        grid = np.linspace(0, 1, 201)
        below = rest.cdf(total) - rest.cdf(total - grid)
        return np.column_stack([(self.offsets(unit) + 1) / 2, np.interp(unit, grid, below / below[-1])])


class Shell(Shape):
    """The skin of a sphere: thin, and curved in every direction."""

    RADIUS = 0.45

    def offsets(self, unit):
        inward = ball_volume(self.dimensions) * np.linalg.norm(unit - 0.5, axis=1) ** self.dimensions
        return 2 * (inward - ball_volume(self.dimensions) * self.RADIUS**self.dimensions) / self.volume

    def distance(self, unit):
        return np.abs(self.offsets(unit))

    def uniforms(self, unit):
        direction = (unit - 0.5) / np.linalg.norm(unit - 0.5, axis=1, keepdims=True)
        half = (self.dimensions - 1) / 2
        return np.column_stack(
            [(self.offsets(unit) + 1) / 2, special.betainc(half, half, (direction + 1) / 2)]
        )


def uniformity(shape, points):
    """The smallest Kolmogorov-Smirnov p-value, times the number of tests."""
    columns = shape.uniforms(points)
    return min(1.0, stats.ks_1samp(columns, stats.uniform.cdf).pvalue.min() * columns.shape[1])
