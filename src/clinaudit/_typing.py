"""Type aliases that all packages share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
# Positions in a list of classes, groups or patients; -1 stands for none.
Codes: TypeAlias = NDArray[np.integer]
# Only where the element type really varies, as with labels.
Array: TypeAlias = NDArray[Any]
