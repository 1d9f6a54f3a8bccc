"""Labelled arrays to plain matrices, and back."""

lazy from nroy.labels.ensemble import Ensemble, pool
lazy from nroy.labels.grid import Grid
lazy from nroy.labels.ids import design_ids, id_key
lazy from nroy.labels.prepare import prepare_runs
lazy from nroy.labels.runs import Runs
lazy from nroy.labels.sources import RunSource

__all__ = ["Ensemble", "Grid", "RunSource", "Runs", "design_ids", "id_key", "pool", "prepare_runs"]
