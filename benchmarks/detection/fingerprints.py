"""Holds edited and refactored models against a baseline, beside "seed, run and compare with allclose"."""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradgate
import torch
import torch.utils.checkpoint
from torch.utils._pytree import tree_flatten_with_path

from benchmarks.detection.edited_models import MODELS
from benchmarks.table import print_table, print_targets

Case = Callable[[], tuple[torch.nn.Module, Any]]


def case_of(source: str, change: tuple[str, ...] = ()) -> Case:
    for old, new in zip(change[::2], change[1::2], strict=True):
        if old not in source:
            raise ValueError(f"the model has no {old!r}")
        source = source.replace(old, new)
    names: dict[str, Any] = {"math": math, "torch": torch, "nn": torch.nn, "F": torch.nn.functional}
    exec(source, names)
    case: Case = names["case"]
    return case


def snapshot(case: Case) -> dict[str, torch.Tensor]:
    """The peer: the outputs under one seed, in train mode and then in eval mode."""
    torch.manual_seed(0)
    module, inputs = case()
    inputs = inputs if isinstance(inputs, tuple) else (inputs,)
    outputs = [module.train(training)(*inputs) for training in (True, False)]
    return {str(path): tensor for path, tensor in tree_flatten_with_path(outputs)[0]}


def peer_flags(before: Case, now: Case) -> bool:
    old, new = snapshot(before), snapshot(now)
    return old.keys() != new.keys() or not all(
        old[name].shape == new[name].shape and torch.allclose(old[name], new[name], rtol=1e-4, atol=1e-5)
        for name in old
    )


def merge(folder: Path, results: list[dict[str, Any]], *flags: str) -> dict[str, Any]:
    selection = {"engines": sorted({result["engine"] for result in results})}
    report = {"format": 1, "revision": 3, "seed": 0, "selection": selection, "results": results}
    (folder / "run.json").write_text(json.dumps(report))
    command = ["merge", "run.json", "--baseline", "baseline.json", "--json", "judged.json", *flags]
    done = subprocess.run(
        [sys.executable, "-m", "gradgate", *command], cwd=folder, capture_output=True, text=True
    )
    if done.returncode == 2:
        raise RuntimeError(done.stderr)
    judged: dict[str, Any] = json.loads((folder / "judged.json").read_text())
    return judged


def results_of(case: Case, name: str, checker: gradgate.Checker) -> list[dict[str, Any]]:
    return [result | {"case": name} for result in json.loads(checker.check(case).to_json())["results"]]


def costs(folder: Path) -> tuple[float, float]:
    """The median bytes of a case in a baseline, and the median time that the contract adds to a check."""
    sizes, shares = [], []
    for name, model in MODELS.items():
        results = results_of(case_of(model.source), name, gradgate.Checker())
        own = sum(result["seconds"] for result in results if result["contract"] == "fingerprint")
        shares.append(own / (sum(result["seconds"] for result in results) - own))
        (folder / "baseline.json").unlink()
        merge(folder, results, "--accept", "*")
        sizes.append((folder / "baseline.json").stat().st_size)
    return statistics.median(sizes), statistics.median(shares)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--engine", default="reference", help="the engine to hold against the reference's baseline"
    )
    options = parser.parse_args()
    earlier: list[dict[str, Any]] = []
    present: list[dict[str, Any]] = []
    changes = []
    for name, model in MODELS.items():
        original = case_of(model.source)
        (recorded,) = results_of(original, name, gradgate.Checker(contracts="fingerprint"))
        for harmless, group in ((False, model.edits), (True, model.refactors)):
            for what, change in group.items():
                title, case = f"{name}: {what}", case_of(model.source, change)
                earlier.append(recorded | {"case": title})
                present += results_of(
                    case, title, gradgate.Checker(contracts="fingerprint", engines=options.engine)
                )
                changes.append((name, title, harmless, peer_flags(original, case)))
    with tempfile.TemporaryDirectory() as folder:
        merge(Path(folder), earlier, "--accept", "*")
        judged = merge(Path(folder), present)
        size, share = costs(Path(folder))
    groups = [group for group in judged["baseline"].values() if isinstance(group, list)]
    red = {change["case"]: change.get("detail", change["now"]) for group in groups for change in group}
    for _, title, harmless, _ in changes:
        if harmless == (title in red):
            print(f"false alarm: {title}: {red[title]}" if harmless else f"missed: {title}")

    def counts(models: list[str], harmless: bool) -> tuple[int, int, int]:
        chosen = [
            (title in red, peer) for name, title, kind, peer in changes if name in models and kind == harmless
        ]
        return sum(ours for ours, _ in chosen), sum(peer for _, peer in chosen), len(chosen)

    def row(label: str, models: list[str]) -> list[str]:
        both = [counts(models, harmless) for harmless in (False, True)]
        return [label, *(f"{count}/{total}" for *pair, total in both for count in pair)]

    header = ["Model", "Edits caught", "by allclose", "Refactors flagged", "by allclose"]
    print_table(header, [*(row(name, [name]) for name in MODELS), row("all", list(MODELS))])
    (caught, _, edits), (flagged, _, refactors) = (
        counts(list(MODELS), harmless) for harmless in (False, True)
    )
    return print_targets(
        [
            ("Edits caught", f"{caught} of {edits}", "95%", caught >= 0.95 * edits),
            ("Refactors flagged", f"{flagged} of {refactors}", "0", flagged == 0),
            ("A baseline of one case, with every contract", f"{size:.0f} bytes", "3000", size < 3000),
            ("Time added to a default check", f"{share:.1%}", "10%", share <= 0.1),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
