"""Feed damaged files to the readers, and forged ones to the loader, under caps on memory and time.

``python -m tests.fuzz readers|models SEED SECONDS`` runs one batch. A fault is any
exception but the documented ones, a slow case or a crash; its file is kept in build/faults.
"""

import faulthandler
import random
import resource
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

from tests.fuzz.damaged import reader_cases
from tests.fuzz.forged import model_cases

MEMORY_BYTES = 6 * 2**30
SLOW_SECONDS = 5


def main(kind: str, seed: int, seconds: float) -> int:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    faulthandler.enable()
    warnings.simplefilter("ignore")
    (kept := Path("build", "faults")).mkdir(parents=True, exist_ok=True)
    faults: set[str] = set()
    with tempfile.TemporaryDirectory() as folder:
        case = {"readers": reader_cases, "models": model_cases}[kind](Path(folder))
        path, deadline, count = kept / f"{kind}-{seed}-last", time.process_time() + seconds, 0
        while (start := time.process_time()) < deadline:
            count += 1
            faulthandler.dump_traceback_later(6 * SLOW_SECONDS, exit=True)
            try:
                case(random.Random(f"{seed} {count}"), path)
                assert time.process_time() - start < SLOW_SECONDS, "slow"
            except BaseException as error:
                ours = [
                    f
                    for f in traceback.extract_tb(error.__traceback__)
                    if "setaccio" in f.filename or "fuzz" in f.filename
                ]
                if (place := f"{Path(ours[-1].filename).name}:{ours[-1].lineno}") not in faults:
                    faults.add(place)
                    print(
                        path.replace(kept / f"{kind}-{seed}-{count}").name,
                        place,
                        repr(error)[:90],
                        *getattr(error, "__notes__", ()),
                    )
        faulthandler.cancel_dump_traceback_later()
    print(f"{kind}, seed {seed}: {count:,} cases, {len(faults)} kinds of fault")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3])))
