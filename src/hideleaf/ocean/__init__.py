"""Offer a release on an Ocean Protocol exchange, and train on it there (docs/ocean.md)."""

from hideleaf.ocean._pack import PackResult, pack
from hideleaf.ocean._release import Privacy
from hideleaf.ocean._run import RunResult, run

__all__ = ["PackResult", "Privacy", "RunResult", "pack", "run"]
