"""What `setaccio.search.duplicates` does, for rows on the card."""

import torch

from setaccio.compute.card import to_host
from setaccio.search.searcher import Copies

_SAMPLE = 2048  # it shows the large groups, and small ones cost a GPU little
_STEP_VALUES = 1 << 24


def _digests(rows: torch.Tensor) -> torch.Tensor:
    """A number for each row, which other rows seldom share."""
    direction = torch.arange(1, rows.shape[1] + 1, dtype=torch.float64, device=rows.device).sin()
    return (rows * direction).sum(dim=1)


def find_copies_on_card(rows: torch.Tensor) -> Copies:
    """Group equal rows, unless a sample shows that few are. Some may be left ungrouped."""
    sample = _digests(rows[:: -(-len(rows) // _SAMPLE)])
    if len(sample) - len(sample.unique()) < 4:
        return Copies()

    step = max(1, _STEP_VALUES // rows.shape[1])
    numbers = torch.arange(len(rows), device=rows.device)
    groups = torch.cat([_digests(part) for part in rows.split(step)]).unique(return_inverse=True)[1]
    first = numbers.scatter_reduce(0, groups, numbers, "amin", include_self=False)[groups]
    parts = zip(rows.split(step), first.split(step), strict=True)
    equal = torch.cat([(part == rows[firsts]).all(dim=1) for part, firsts in parts])
    first = first.where(equal, numbers)

    owners, order = first.sort(stable=True)
    following = torch.full_like(numbers, -1)
    following[order[:-1]] = order[1:].where(owners[1:] == owners[:-1], -1)
    return Copies(to_host(first), to_host(following))
