"""Runs the speed benchmarks, each in a process of its own, and prints every row beside its target."""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks.speed import devices, gpu, layers, models, sweep
from benchmarks.table import print_targets

BENCHMARKS = {
    each.__name__: each
    for each in (
        layers.against_gradcheck,
        layers.builds,
        models.wide_mlp,
        models.gpt2,
        models.gpt2_whole,
        models.in_parts,
        models.scaling,
        layers.overhead,
        sweep.catalogue,
        sweep.many_cases,
        sweep.matmul,
        devices.traffic,
        gpu.gpu,
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=BENCHMARKS)
    # Processor time stands for elapsed time only on one thread.
    os.environ["OMP_NUM_THREADS"] = "1"
    rows = []
    for name in parser.parse_args().only or BENCHMARKS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows += pool.submit(BENCHMARKS[name]).result()
    return print_targets(rows)


if __name__ == "__main__":
    sys.exit(main())
