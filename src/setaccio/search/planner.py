"""Choose the engine for a job.

Each engine says whether it can do the job within its share of memory, and at what cost. Costs are
fitted to ``python -m benchmarks sweep.choices``, which prints them beside measured times.
"""

from setaccio.search.bits import Bits
from setaccio.search.direct import Direct
from setaccio.search.engine import Cost, Engine, Job
from setaccio.search.kdtree import KdTree
from setaccio.search.lists import Lists
from setaccio.search.peaks import Peaks
from setaccio.search.quantised import Flat, Projected, Quantised

ENGINES: tuple[type[Engine], ...] = (Direct, Flat, Quantised, Projected, KdTree, Lists, Peaks, Bits)


def cheapest(job: Job, queries: float) -> tuple[type[Engine], Cost]:
    """The engine that would be built and answer so many queries the soonest."""
    if job.gpu:
        from setaccio.search.cuda.engine import Cuda

        return Cuda, Cuda.cost(job)
    offers = [(engine, cost) for engine in ENGINES if (cost := engine.cost(job))]
    return min(offers, key=lambda offer: offer[1].build + queries * offer[1].query)
