"""The base of what ``explain`` returns for each row."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_NUMPY, _SIMPLE = (np.ndarray, np.generic), (str, int)


@dataclasses.dataclass(frozen=True)
class Explanation:
    """Why one row got its `prediction`. A subclass adds the reasons, and a readable ``str``."""

    prediction: Any

    def to_dict(self) -> dict[str, Any]:
        """The fields as dicts, lists, strings and finite numbers, ready for ``json.dumps``."""
        return _plain(self)


def _plain(value: Any) -> Any:
    if isinstance(value, _NUMPY):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, _SIMPLE):
        return value
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        items = list(map(_plain, value))
        return dict(zip(value._fields, items, strict=True)) if hasattr(value, "_fields") else items
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return str(value)
