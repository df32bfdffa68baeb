"""Run the workloads whose names contain any of the given words, or all of them."""

import argparse
import pkgutil
from importlib import import_module

import benchmarks
from benchmarks.harness import WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--list", action="store_true", help="print the names and run nothing")
    options = parser.parse_args()
    for module in pkgutil.walk_packages(benchmarks.__path__, "benchmarks."):
        if module.name != "benchmarks.__main__":
            import_module(module.name)
    chosen = [name for name in WORKLOADS if any(word in name for word in options.words or [""])]
    if not chosen:
        parser.error("no workload has such a name; see --list")
    for name in chosen:
        print(f"# {name}", flush=True)
        if not options.list:
            WORKLOADS[name]()


if __name__ == "__main__":
    main()
