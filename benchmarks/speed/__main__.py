"""Runs the speed benchmarks, each in a process of its own, and prints every row beside its target."""

import argparse
import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.speed import decoder, devices, gpu, layers, models, release, sweep
from benchmarks.speed.timing import Row
from benchmarks.table import print_targets

BESIDE_RELEASE = (release.first_verdict, release.catalogue)
ALONE = (
    decoder.llama,
    layers.against_gradcheck,
    layers.builds,
    layers.overhead,
    models.gpt2,
    models.wide_mlp,
    models.gpt2_whole,
    models.in_parts,
    models.scaling,
    sweep.two_jobs,
    sweep.many_cases,
    sweep.matmul,
    devices.traffic,
    gpu.gpu,
)


def checkout(text: str) -> Path:
    if not Path(text, "scripts/run").is_file():
        raise argparse.ArgumentTypeError(f"{text} is no checkout of gradgate")
    return Path(text).resolve()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=[each.__name__ for each in BESIDE_RELEASE + ALONE])
    parser.add_argument("--release", type=checkout, help="a checkout of the commit to compare with")
    options = parser.parse_args()
    benchmarks: dict[str, Callable[[], list[Row]]] = {
        **{each.__name__: partial(each, options.release) for each in BESIDE_RELEASE},
        **{each.__name__: each for each in ALONE},
    }
    # Processor time stands for elapsed time only on one thread.
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ["HF_HUB_OFFLINE"] = "1"
    rows = []
    for name in options.only or benchmarks:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows += pool.submit(benchmarks[name]).result()
    return print_targets(rows)


if __name__ == "__main__":
    sys.exit(main())
