"""gradgate scaffold, on a package with classes that crash, refuse and print."""

import shutil
import subprocess
from pathlib import Path

import pytest
from command import run_check


def scaffold(folder, *packages):
    return subprocess.run(["gradgate", "scaffold", *packages], cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(Path(__file__).parent / "library", tmp_path_factory.mktemp("scaffold") / "library")


@pytest.fixture(scope="module")
def printed(folder):
    run = scaffold(folder, "zoo")
    assert run.returncode == 0, run.stderr
    assert "10 of 12 classes" in run.stderr
    return run.stdout


def test_the_cases_find_the_faults_and_nothing_else(printed, folder):
    (folder / "cases.py").write_text(printed)
    run = run_check(folder, "cases.py", "--jobs", "1", "--contract", "gradient,clone,serialize,purity")
    assert len({result["case"] for result in run.results}) == 10
    assert [(result["case"], result["contract"]) for result in run.failures()] == [
        ("cases:case_hasty_cube", "gradient"),
        ("cases:case_tracked", "clone"),
    ]


def test_arguments_come_from_names_annotations_and_error_messages(printed):
    assert 'zoo.Block(spatial_dims=2, in_channels=8, style="wide", act="soft")' in printed
    assert "width=8, scale=torch.rand(8, generator=torch.Generator().manual_seed(0))" in printed
    assert "def case_layers_block" in printed
    assert "def case_hazards_block" in printed
    assert ".constant(1)" in printed
    assert ".writes_inputs()" in printed


def test_the_rest_are_stubs_with_their_reasons(printed):
    assert "zoo.hazards.Crashing has no case. At best, it ends the process with SIGKILL" in printed
    assert "ValueError: wrong secret import" in printed
    assert "# def case_picky():" in printed
    assert "zoo.optional cannot be imported: ModuleNotFoundError" in printed
    assert "\x1b" not in printed
    assert "a constructor that prints" not in printed


@pytest.mark.parametrize(
    ("package", "cause"),
    [("nowhere", "cannot import nowhere"), ("no such", "expected the name of a package")],
)
def test_a_bad_package_is_refused_with_the_cause(tmp_path, package, cause):
    run = scaffold(tmp_path, package)
    assert (run.returncode, run.stdout) == (2, "")
    assert cause in run.stderr


def test_an_output_that_is_evaluated_lazily_is_evaluated(tmp_path):
    (tmp_path / "kernels.py").write_text(
        "import torch\n"
        "class Lazy:\n"
        "    def __init__(self, x):\n"
        "        self.x = x\n"
        "    def to_dense(self):\n"
        "        return self.x * self.x.detach()\n"
        "class Kernel(torch.nn.Module):\n"
        "    def forward(self, x):\n"
        "        return Lazy(x)\n"
    )
    (tmp_path / "cases.py").write_text(scaffold(tmp_path, "kernels").stdout)
    (failure,) = run_check(tmp_path, "cases.py", "--contract", "gradient").failures()
    assert failure["status"] == "fail"


def test_inputs_must_run_under_other_draws_of_the_labels(tmp_path):
    (tmp_path / "pairs.py").write_text(
        "import torch\n"
        "class PairLoss(torch.nn.Module):\n"
        "    def forward(self, embeddings, labels):\n"
        "        if labels.shape != embeddings.shape[:1]:\n"
        "            raise ValueError('one label for each row')\n"
        "        if (labels == labels[0]).all() or labels[0] == 0:\n"
        "            return embeddings.sum() * 0\n"
        "        return embeddings.norm(dim=1).mean()\n"
    )
    (tmp_path / "cases.py").write_text(scaffold(tmp_path, "pairs").stdout)
    run = run_check(tmp_path, "cases.py", "--contract", "finite", "--seeds", "8")
    assert {result["status"] for result in run.results} == {"pass"}


def test_a_constructor_gets_whole_numbers_for_indices(tmp_path):
    (tmp_path / "masks.py").write_text(
        "import torch\n"
        "class Masked(torch.nn.Module):\n"
        "    def __init__(self, in_degrees: torch.Tensor):\n"
        "        super().__init__()\n"
        "        self.register_buffer('mask', in_degrees > 2)\n"
        "    def forward(self, x):\n"
        "        return x * self.mask\n"
    )
    assert "in_degrees=torch.arange(8)" in scaffold(tmp_path, "masks").stdout


GUESSED = '''
import torch
from torch import nn

class Documented(nn.Module):
    """Example::

        >>> size = 5
        >>> layer = Documented("b7", size, act=nn.Tanh())
        >>> open("run.txt", "w")
        >>> layer(torch.randn(2, size, 7))
    """
    def __init__(self, code, n, act):
        super().__init__()
        self.n, self.act = {code[::-1]: n}[chr(55) + chr(98)], act
    def forward(self, x):
        return self.act(x.view(2, self.n, 7))

class Saturated(nn.Module):
    """>>> Saturated()(torch.ones(2))"""
    def forward(self, x): return x.clamp(max=0.5)

KINDS = ("mean", "max")

class Quoted(nn.Module):
    def __init__(self, how):
        super().__init__()
        if how not in KINDS:
            raise ValueError(f"how must be in {KINDS}, got {how}")
    def forward(self, x): return 2 * x

class Bare(nn.Module):
    def __init__(self, how):
        super().__init__()
        if how not in KINDS:
            raise ValueError(f"Unknown pooling {how}. Choose from: {', '.join(KINDS)}")
    def forward(self, x): return 2 * x

class Numbered(nn.Module):
    def __init__(self, bits: int):
        super().__init__()
        if bits not in (24, 48):
            raise ValueError("bits must be 24 or 48")
    def forward(self, x): return 2 * x

class Chain(nn.Sequential): pass

class Hollow(nn.Sequential):
    def __init__(self): super().__init__()

class Wrapper(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model
    def forward(self, x): return self.model(x) if callable(self.model) else x

class Pretrained(nn.Module):
    def __init__(self, download, use_pretrained=True, weights="DEFAULT"):
        super().__init__()
        assert not (download or use_pretrained or weights)
    def forward(self, x): return 2 * x

class Insists(nn.Module):
    def __init__(self, pretrained: bool):
        super().__init__()
        assert pretrained, "pretrained must be one of True, 'imagenet'"
    def forward(self, x): return 2 * x

class Gated(nn.Module):
    def forward(self, x, target, gate): return x * target.detach() * gate.detach()
'''


@pytest.fixture(scope="module")
def guessed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guessed")
    (folder / "lib.py").write_text(GUESSED)
    return scaffold(folder, "lib").stdout


@pytest.mark.parametrize(
    "line",
    [
        "module = lib.Documented(code='b7', n=5, act=torch.nn.Tanh())",
        "return gradgate.layer(module, torch.randn(2, 5, 7))",
        'module = lib.Quoted(how="mean")',
        'module = lib.Bare(how="mean")',
        "module = lib.Numbered(bits=24)",
        "module = lib.Chain(torch.nn.Linear(8, 8))",
        "module = lib.Wrapper(model=torch.nn.Linear(8, 8))",
        "module = lib.Pretrained(download=False, use_pretrained=False, weights=None)",
    ],
)
def test_guesses_follow_docstrings_and_errors_and_fill_containers(guessed, line):
    assert f"\n    {line}\n" in guessed


def test_no_case_is_empty_or_asks_for_weights_or_takes_an_example_of_all_ones(guessed):
    assert "torch.ones" not in guessed
    assert "lib.Hollow has no case. At best, it is an empty container" in guessed
    assert "lib.Insists has no case" in guessed


def test_an_input_that_gets_no_gradient_is_not_declared_constant(guessed):
    assert "\ndef case_gated" in guessed
    assert ".constant" not in guessed


def test_the_options_that_work_are_named_and_the_rest_are_guessed(tmp_path):
    (tmp_path / "gates.py").write_text(
        "import pathlib, torch\n"
        "class Gate(torch.nn.Module):\n"
        "    def __init__(self, hard=False, drop=0.0, log=False, broken=False, unread=False):\n"
        "        super().__init__()\n"
        "        self.hard, self.broken, self.unread = hard, broken, unread\n"
        "        self.drop, self.gain = torch.nn.Dropout(drop), 1 + log\n"
        "        if log:\n"
        "            pathlib.Path('log').write_text('built')\n"
        "    def forward(self, x):\n"
        "        x = self.missing(x) if self.broken else self.drop(self.gain * x)\n"
        "        return x * (x.detach().tanh() if self.hard else x.sigmoid())\n"
    )
    printed = scaffold(tmp_path, "gates").stdout
    assert ".options(hard=[True], drop=[0.1]).options()" in printed
    (tmp_path / "cases.py").write_text(printed)
    failures = {result["contract"]: result for result in run_check(tmp_path, "cases.py").failures()}
    assert failures["gradient"]["parameters"] == {"option.hard": "True"}
    crash, ignored = (finding["message"] for finding in failures["options"]["findings"])
    assert "broken=True" in crash and "unread" in ignored and not (tmp_path / "log").exists()


def test_a_size_that_only_an_option_needs_is_given_and_hides_no_broken_option(tmp_path):
    (tmp_path / "resample.py").write_text(
        "import torch\n"
        "class Resample(torch.nn.Module):\n"
        "    def __init__(self, channels=None, out_dim=None, use_conv=False, broken=False):\n"
        "        super().__init__()\n"
        "        self.conv = torch.nn.Conv2d(channels, channels, 1) if use_conv else torch.nn.Identity()\n"
        "        self.gain = self.missing if broken else out_dim or 2\n"
        "    def forward(self, x):\n"
        "        return self.gain * self.conv(x)\n"
    )
    printed = scaffold(tmp_path, "resample").stdout
    assert "resample.Resample(channels=8)" in printed and ".options(use_conv=[True]).options()" in printed
    (tmp_path / "cases.py").write_text(printed)
    (failure,) = run_check(tmp_path, "cases.py").failures()
    assert ["broken=True" in finding["message"] for finding in failure["findings"]] == [True]
