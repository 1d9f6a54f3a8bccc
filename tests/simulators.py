"""Small simulators, and quick ways to match them."""

import numpy as np

import nroy

SPACE = nroy.Space({"a": (0, 1), "b": (0, 1), "c": (0, 1)})
CELLS = np.linspace(0, 1, 30)
TRUTH = np.array([[0.3, 0.6, 0.45]])


def curves(points):
    a, b, c = np.asarray(points).T[:, :, None]
    return (1 + a) * np.sin((2 + 2 * b) * CELLS) + c**2 * np.cos(5 * CELLS + a)


def observation(sd=0.05, seed=0):
    return np.random.default_rng(seed).normal(curves(TRUTH)[0], sd)


def matched(simulate=curves, observed=None, runs=30, space=SPACE, sd=0.05, rules=None, **options):
    design = space.design(runs, seed=1)
    target = nroy.Target(
        observation(sd) if observed is None else observed, **{"error": {"sd": sd}, **options}
    )
    return nroy.match(space, design, {"y": simulate(design.to_numpy())}, {"y": target}, seed=1, **rules or {})


def anywhere(count, dimensions=3, seed=5):
    return np.random.default_rng(seed).random((count, dimensions))
