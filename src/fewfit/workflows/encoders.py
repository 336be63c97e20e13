"""The encoder of a training run, to give to `episodes`."""

from fewfit.analyses.encoders import open_run

__all__ = ["open_run"]
