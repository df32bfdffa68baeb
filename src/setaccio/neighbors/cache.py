"""What queries derive from a model. It is never saved, and changes no answer."""

from typing import Any


class Cache:
    """Made by ``fit``, so that predicting sets no attribute of the model itself."""

    def __init__(self) -> None:
        self.search: Any = None  # the finder, and the state of the model that it was made for
        self.stream: Any = None  # the shortcut for dicts; False if the model can have none
        self.places: dict[str, int] = {}  # the first so many named columns
        self._sums: tuple[object, dict[Any, Any]] = None, {}

    def sums(self, lineage: object) -> dict[Any, Any]:
        """A place for sums over a store's first rows. It is emptied when they change."""
        if (sums := self._sums)[0] is not lineage:
            self._sums = sums = lineage, {}
        return sums[1]
