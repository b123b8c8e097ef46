"""The type of a NumPy array, kept apart so that naming it does not load numba."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
