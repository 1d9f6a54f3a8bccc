"""The thesis's tools as functions of plain arrays. Runs and basis vectors are rows."""
