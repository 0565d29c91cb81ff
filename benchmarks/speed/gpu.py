"""Everything that needs a GPU, in under ten minutes."""

import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from gradgate._adapter.errors import Unsupported
from gradgate._torch.devices.engines import engine_named
from gradgate._torch.devices.precision import full_float32

from benchmarks.speed import cases
from benchmarks.speed.timing import ROOT, Row

SECONDS = 540  # For the commands, which all run at once.

Results = list[Any]


class Job(NamedTuple):
    work: str
    target: str
    command: Sequence[str]
    is_right: Callable[[Results], bool] | None = None  # None for a command whose exit code decides.


def statuses(results: Results) -> list[str]:
    return [result["status"] for result in results]


def passes(results: Results) -> bool:
    return "pass" in statuses(results) and {"fail", "error", "inconclusive"}.isdisjoint(statuses(results))


def all_fail(results: Results) -> bool:
    return set(statuses(results)) == {"fail"}


def loses_one_result(results: Results) -> bool:
    lost = [result["case"] for result in results if "was lost" in (result.get("reason") or "")]
    return lost == ["lost:case_c_asserts"] and statuses(results)[-1] == "pass"


def only_broken_fails(results: Results) -> bool:
    broken = [result for result in results if "broken" in result["case"]]
    return "fail" in statuses(broken) and passes([result for result in results if result not in broken])


def locates(results: Results) -> bool:
    stages = (finding.get("stage") or "" for result in results for finding in result["findings"])
    return any(cases.FAULTY_PART in stage for stage in stages)


def check(*arguments: str) -> list[str]:
    return ["gradgate", "check", *arguments]


def jobs(engine: str) -> list[Job]:
    gradient = ("--engine", engine, "--contract", "gradient", "--jobs", "1")
    traps, triton, softmax = (
        "tests/python/gpu",
        "examples/recipes/triton_kernel.py",
        "examples/shader/softmax",
    )
    return [
        Job(f"The catalogue on `{engine}`", "passes", check("catalogue", "--engine", engine), passes),
        Job("The catalogue on `vulkan`", "passes", check("catalogue", "--engine", "vulkan"), passes),
        Job(
            "TF32, assertions, draws and lengths",
            "pass",
            check(f"{traps}/correct.py", "--engine", engine),
            passes,
        ),
        Job(
            "A kernel that runs only on the device", "fails", check(f"{traps}/faulty.py", *gradient), all_fail
        ),
        Job("A lost context", "costs one result", check(f"{traps}/lost.py", *gradient), loses_one_result),
        Job(
            "The Triton recipe",
            "only its twin fails",
            check(f"{triton}:case", f"{triton}:broken"),
            only_broken_fails,
        ),
        Job(
            "The softmax shaders",
            "only their twin fails",
            check(f"{softmax}/softmax.gradgate.json", f"{softmax}/softmax_broken.gradgate.json"),
            only_broken_fails,
        ),
        Job("The ggml example", "exit code 0", ["examples/ggml/run"]),
        Job(
            f"7B parameters whole on `{engine}`, `gradient`",
            "located",
            check("benchmarks/speed/cases.py:seven_billion", *gradient, "--timeout", str(SECONDS)),
            locates,
        ),
    ]


def run(job: Job, folder: Path, engine: str) -> Row:
    """Leaves what the command printed, and its report, in the folder."""
    stem = folder / "-".join("".join(c if c.isalnum() else " " for c in job.work.lower()).split())
    log, report = stem.with_suffix(".txt"), stem.with_suffix(".json")
    command = ["timeout", "--kill-after=10", str(SECONDS), *job.command]
    start = time.perf_counter()
    with log.open("w") as printed:
        code = subprocess.run(
            [*command, "--json", str(report)] if job.is_right else command,
            cwd=ROOT,
            env=os.environ | {"GPU": engine},
            stdout=printed,
            stderr=subprocess.STDOUT,
            check=False,
        ).returncode
    results = json.loads(report.read_text())["results"] if report.exists() else []
    met = code in (0, 1) and job.is_right(results) if job.is_right else code == 0
    facts = [f"{count} {status}" for status, count in Counter(statuses(results)).items()]
    facts += [f"exit code {code}", f"{time.perf_counter() - start:.0f} s", *([] if met else [f"see {log}"])]
    return job.work, ", ".join(facts), job.target, met


def product_seconds(device: torch.device) -> float:
    left, right = (torch.randn(4096, 4096).to(device) for _ in range(2))
    times = []
    for _ in range(6):
        start = time.perf_counter()
        (left @ right)[0, 0].item()  # Reading one element waits for the whole product.
        times.append(time.perf_counter() - start)
    return min(times)


def matmul() -> Row:
    work, target = "`vulkan` matmul in float32, against cuBLAS", "30% or more"
    if not torch.cuda.is_available():
        return work, "there is no GPU", target, None
    try:
        vulkan = engine_named("vulkan")
    except Unsupported as lack:
        return work, str(lack), target, False
    if "llvmpipe" in vulkan.title:
        return work, "Vulkan finds only lavapipe, so no row on `vulkan` ran on the GPU", target, False
    with full_float32(on_device=True):
        share = product_seconds(torch.device("cuda")) / product_seconds(vulkan.device)
    return work, f"{share:.0%} on {vulkan.title}", target, share >= 0.3


def gpu() -> list[Row]:
    timed, commands = matmul(), jobs("cuda")  # The product is timed while nothing else runs.
    if not torch.cuda.is_available():
        return [*((job.work, "there is no GPU", job.target, None) for job in commands), timed]
    folder = Path(tempfile.mkdtemp(prefix="gradgate-gpu-"))
    with ThreadPoolExecutor(len(commands)) as pool:
        return [*pool.map(partial(run, folder=folder, engine="cuda"), commands), timed]
