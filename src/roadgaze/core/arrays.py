"""Names for the array types in signatures."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Pixels: TypeAlias = NDArray[np.uint8]
Columns: TypeAlias = Mapping[str, NDArray[Any]]
"""A table as equally long arrays. Missing numbers are NaN and missing text is None."""
