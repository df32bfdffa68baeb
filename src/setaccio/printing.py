"""Users' text in a terminal. This imports nothing heavy, so ``--help`` can use it."""

from typing import Any


def printable(value: Any) -> str:
    """A user's name or label as text that cannot steer a terminal or break a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))
