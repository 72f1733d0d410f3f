"""Names for the kinds of array that signatures use."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# A structured array, or one row of it. Compiled code reads its fields as attributes.
Records: TypeAlias = Any
