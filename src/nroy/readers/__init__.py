"""Users' files as tables, labelled arrays and sources of runs."""

lazy from nroy.readers.arrays import read_array, read_matrix
lazy from nroy.readers.contents import describe
lazy from nroy.readers.designs import describe_design, read_design, read_ids, read_points
lazy from nroy.readers.parameters import read_parameter_table
lazy from nroy.readers.paths import guess_pattern, run_files
lazy from nroy.readers.runs import read_runs
lazy from nroy.readers.shelf import Shelf

__all__ = [
    "Shelf",
    "describe",
    "describe_design",
    "guess_pattern",
    "read_array",
    "read_design",
    "read_ids",
    "read_matrix",
    "read_parameter_table",
    "read_points",
    "read_runs",
    "run_files",
]
