"""A study: waves kept in a folder."""

from nroy.study.facade import Study

__all__ = ["Study"]
