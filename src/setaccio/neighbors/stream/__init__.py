"""Predict and learn one dict at a time, where a call's overhead outweighs its search.

`shortcut` decides what may skip the general path, and `scan` has its kernels.
"""

from setaccio.neighbors.stream.shortcut import stream_of

__all__ = ["stream_of"]
