"""A linear simulator with Gaussian errors, whose posterior and forecasts have closed forms."""

import numpy as np
import xarray as xr

import nroy

SPACE = nroy.Space({"a": (-4, 4), "b": (0, 10), "c": (-3, 5)})
TRUTH = np.array([0.5, 4.0, 1.0])
TIME = np.linspace(0, 1, 12)
SLOPES = np.array([np.ones(12), TIME, np.sin(5 * TIME)])
TOTAL = np.array([2.0, -1.0, 0.5])
DESIGN = SPACE.design(16, seed=0)
PLANE = {"kernel": "none", "mean": "linear"}


def curves(points):
    return 10 + np.asarray(points) @ SLOPES


def labelled(values):
    dims = ("run", "time")[-np.ndim(values) :]
    return xr.DataArray(values, {"time": TIME}, dims, attrs={"units": "K"})


def exponential(sd, length):
    return sd**2 * np.exp(-np.abs(np.subtract.outer(TIME, TIME)) / length)


def observation(covariance, seed=0):
    return np.random.default_rng(seed).multivariate_normal(curves(TRUTH), covariance)


def match(observed, space=SPACE, **options):
    """With an unobserved number beside the curve."""
    runs = {"curve": labelled(curves(DESIGN)), "total": DESIGN.to_numpy() @ TOTAL}
    targets = {
        "curve": nroy.Target(labelled(observed), emulator=PLANE, **options),
        "total": nroy.Target(emulator=PLANE, discrepancy=nroy.Covariance(sd=0.3)),
    }
    return nroy.match(space, DESIGN, runs, targets, seed=0)


def posterior(observed, covariance, prior_mean=0.0, prior_precision=0.0):
    """The mean and covariance of the parameters, from the cells that are not blank."""
    seen = np.isfinite(observed)
    weighted = np.linalg.solve(covariance[np.ix_(seen, seen)], SLOPES[:, seen].T).T
    precisions = np.broadcast_to(prior_precision, 3)
    spread = np.linalg.inv(weighted @ SLOPES[:, seen].T + np.diag(precisions))
    return spread @ (weighted @ (observed[seen] - 10) + precisions * prior_mean), spread
