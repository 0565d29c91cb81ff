"""Scaffolds and checks outside libraries with no line written: `python -m benchmarks.libraries FOLDER`.

FOLDER gets each library's cases, report and output. GRADGATE_PYTHON names the Python that has them.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.table import print_table

LIBRARIES = {
    "timm": ["timm.layers"],
    "monai": ["monai.networks.blocks", "monai.losses"],
    "kornia": ["kornia.losses", "kornia.color", "kornia.filters", "kornia.enhance"],
    "torch_geometric": [f"torch_geometric.nn.{name}" for name in ("norm", "aggr", "dense", "conv")],
    "gpytorch": ["gpytorch.kernels", "gpytorch.means"],
    "diffusers": [
        f"diffusers.models.{name}" for name in ("activations", "normalization", "embeddings", "resnet")
    ],
    "e3nn": ["e3nn.nn"],
    "zuko": ["zuko.nn"],
    "nflows": ["nflows.transforms", "nflows.nn"],
    "metric_learning": ["pytorch_metric_learning.losses"],
    "tltorch": ["tltorch.factorized_layers"],
    "local_attention": ["local_attention"],
    "lightly": ["lightly.loss"],
    "segmentation_models": [f"segmentation_models_pytorch.{name}" for name in ("losses", "base.modules")],
    "hyper_connections": ["hyper_connections"],
    "pyro": ["pyro.nn", "pyro.distributions.transforms"],
    "transformers": ["transformers.activations"],
    "monai_layers": ["monai.networks.layers"],
    "kornia_geometry": ["kornia.geometry.subpix", "kornia.geometry.transform"],
    "timm_losses": ["timm.loss"],
    "efficientnet": ["efficientnet_pytorch.utils"],
    "rotary": ["rotary_embedding_torch"],
    "vector_quantize": ["vector_quantize_pytorch"],
    "botorch": ["botorch.models.transforms", "botorch.models.kernels"],
    "geometric_models": [f"torch_geometric.nn.{name}" for name in ("pool", "attention", "models")],
    "diffusers_blocks": [f"diffusers.models.{name}" for name in ("attention", "upsampling", "downsampling")],
    "written": [],
}
# These hold whole networks, which take hours. They run only if --library names them.
LARGE = {"ultralytics": ["ultralytics.nn.modules"], "kornia_features": ["kornia.feature", "kornia.contrib"]}
STATUSES = ("pass", "skipped", "inconclusive", "fail", "error")


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def check(cases: Path, stem: Path, flags: list[str], environment: dict[str, str]) -> list[int]:
    """The count of each status, and the seconds."""
    start, report = processor_seconds(), stem.with_suffix(".json")
    with stem.with_suffix(".txt").open("w") as output:
        command = ["gradgate", "check", str(cases), "--json", str(report), *flags]
        subprocess.run(command, env=environment, stdout=output, check=False)
    counts = Counter(result["status"] for result in json.loads(report.read_text())["results"])
    return [*(counts[status] for status in STATUSES), round(processor_seconds() - start)]


def measure(library: str, folder: Path, every: int, flags: list[str]) -> list[object]:
    # Lightly and Ultralytics would ask a server something when they are imported.
    environment = os.environ | {"LIGHTLY_DID_VERSION_CHECK": "True", "YOLO_OFFLINE": "true"}
    stand_ins = Path(__file__).parent / "stand_ins"
    if library in ("timm", "timm_losses", "lightly", "segmentation_models", "ultralytics"):
        environment["PYTHONPATH"] += f":{stand_ins}"
    if library == "ultralytics":
        environment["PYTHONPATH"] += f":{stand_ins / 'for_ultralytics'}"
        environment |= {"YOLO_AUTOINSTALL": "false", "XDG_CONFIG_HOME": str(folder.resolve())}
    if library == "written":
        *counts, seconds = check(Path(__file__).parent / "written.py", folder / library, flags, environment)
        return [library, "", "", "", *counts, "", seconds]
    cases = folder / f"{library}_cases.py"
    start = processor_seconds()
    command = ["gradgate", "scaffold", *(LIBRARIES | LARGE)[library]]
    if every > 1:
        command[:2] = [os.environ["GRADGATE_PYTHON"], str(Path(__file__).with_name("sample.py")), str(every)]
    with tempfile.TemporaryDirectory() as scratch:
        confined = environment | {"GRADGATE_SCRATCH": scratch}
        scaffold = subprocess.run(command, env=confined, capture_output=True, text=True, check=True)
    cases.write_text(scaffold.stdout)
    built, classes, inside = re.findall(r"\d+", scaffold.stderr.splitlines()[-1])
    middle = processor_seconds()
    *counts, seconds = check(cases, folder / library, flags, environment)
    return [library, classes, built, inside, *counts, round(middle - start), seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `gradgate check`.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--library", action="append", choices=LIBRARIES | LARGE)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take one class in N")
    options, flags = parser.parse_known_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    header = ["Library", "Classes", "With a case", "Inside one", *STATUSES, "Scaffold, s", "Check, s"]
    chosen = options.library or LIBRARIES
    print_table(header, (measure(library, options.folder, options.every, flags) for library in chosen))


main()
