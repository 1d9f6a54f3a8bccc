"""Waves as plain netCDF. docs/format.md describes the layout."""
