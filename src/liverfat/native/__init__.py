"""Two ways to run Python as machine code. Neither changes a result.

`fused` is for NumPy arithmetic on columns, and `kernel` for loops written out by hand.
"""

from liverfat.native.fusion import fused
from liverfat.native.kernels import kernel

__all__ = ["fused", "kernel"]
