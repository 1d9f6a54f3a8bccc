"""The simulator's inputs, and the unit cube that stands for them."""

from nroy.space.space import Space

__all__ = ["Space"]
