"""The one validation behind study.toml and the Python objects."""
