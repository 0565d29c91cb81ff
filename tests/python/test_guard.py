"""The tools that import a package, or guess constructors, touch nothing of the user's."""

import ast
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from gradgate._library.classes import layer_names, modules_of
from gradgate._library.guard import OutOfTime, guarded, names_a_resource
from gradgate._library.scripts import why_script


def layer(name, constructor="pass"):
    return (
        "import os, shutil, socket, subprocess, time, torch\n"
        f"class {name}(torch.nn.Module):\n"
        f"    def __init__(self):\n        super().__init__()\n        {constructor}\n"
        "    def forward(self, x): return x * 2\n"
    )


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def has_landlock():
    code = (
        "import sys, pathlib, gradgate._library.landlock as l; sys.exit(not l.confine(pathlib.Path('/dev')))"
    )
    return subprocess.run([sys.executable, "-c", code]).returncode == 0


class Project:
    """A package whose modules and classes would destroy files, beside a home and a temporary folder."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("lib", "home", "tmp", "runs"):
            (folder / name).mkdir()
        for name in ("checkpoint.pt", "home/notes.txt", "runs/log.txt", "width.txt"):
            (folder / name).write_text("3")
        self.environment = os.environ | {
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
            "PYTHONDONTWRITEBYTECODE": "1",
            "GRADGATE_SCAFFOLD_TIMEOUT": "60",
        }

    def write(self, **modules):
        for name, text in modules.items():
            (self.folder / "lib" / f"{name}.py").write_text(text)

    def run(self, *command, **variables):
        before = contents(self.folder)
        environment = self.environment | variables
        run = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert contents(self.folder) == before
        return run


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    absolute = repr(str(tmp_path / "checkpoint.pt"))
    project.write(
        __init__=layer("Plain") + "WIDTH = int(open('width.txt').read())\n",
        train=layer("InScript") + "open('checkpoint.pt', 'w').write('fresh')\nos.abort()\n",
        no_class="import os\nos.abort()\n",
        uses_script="from . import train\n" + layer("BesideScript"),
        disguised=layer("Disguised") + "keep = torch.save\nkept = keep(0, 'checkpoint.pt')\n",
        absolute=layer("Absolute") + f"erase = os.remove\nerased = erase({absolute})\n",
        guarded_main=layer("Main") + "if __name__ == '__main__':\n    torch.save(0, 'checkpoint.pt')\n",
    )
    return project


def test_scaffold_imports_no_script_and_gives_no_case_that_would_write_or_connect(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        project.write(
            hazards=layer("Saves", "torch.save(0, 'checkpoint.pt')")
            + layer("Clears", "shutil.rmtree('runs', ignore_errors=True)")
            + layer("AtHome", "open(os.path.expanduser('~/notes.txt'), 'w')")
            + layer("Beside", "open(os.path.dirname(__file__) + '/new.txt', 'w')")
            + layer("Caches", "os.makedirs(os.path.expanduser('~/.cache/lib'), exist_ok=True)")
            + layer("Connects", f"socket.socket().connect({server.getsockname()})")
            + layer("Greedy", "bytearray(5 * 2**30)")
        )
        run = project.run("gradgate", "scaffold", "lib")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    cases = [node.name for node in ast.parse(run.stdout).body if isinstance(node, ast.FunctionDef)]
    assert cases == ["case_plain", "case_main", "case_caches"], run.stderr
    said = " ".join(run.stdout.replace("\n# ", " ").split())
    for cause in (
        "lib.train is a script: line 7 calls open",
        "lib.disguised cannot be imported: it writes to checkpoint.pt",
        "Saves has no case. At best, it writes to checkpoint.pt",
        "Clears has no case. At best, it writes to runs",
        "AtHome has no case. At best, it writes to ~/notes.txt",
        "it uses the network",
        "MemoryError",
    ):
        assert cause in said
    assert "3 of 13 classes" in run.stderr


def test_the_kernel_stops_native_code_and_child_processes(project):
    if not has_landlock():
        pytest.skip("this kernel has no Landlock")
    path = project.folder / "checkpoint.pt"
    project.write(
        native=layer("Native", f"torch.save(0, '{path}')")
        + layer("Child", f"subprocess.run('echo fresh > {path}; rm {path}', shell=True)")
    )
    assert "1 of 2 classes" in project.run("gradgate", "scaffold", "lib.native").stderr


def test_coverage_counts_the_classes_of_the_modules_that_it_does_not_import(project):
    (project.folder / "cases.py").write_text(
        "import lib, torch\ndef case(): return lib.Plain(), torch.ones(2)\n"
    )
    run = project.run(
        "gradgate", "list", "cases.py", "--coverage", "lib", "--require-coverage", "--jobs", "1"
    )
    assert run.returncode == 1, run.stderr
    assert "1 of 6 layer classes have a case" in run.stdout
    assert "no case: lib.train.InScript" in run.stdout


def test_the_plugin_imports_nothing_that_the_tests_do_not(project):
    (project.folder / "test_a.py").write_text(
        "import lib, torch\ndef test_a(): lib.Plain()(torch.randn(2))\n"
    )
    flags = ["-p", "no:cacheprovider", "--gradgate-package=lib", "--gradgate-contract=gradient"]
    project.environment["TORCHINDUCTOR_CACHE_DIR"] = str(project.folder / "tmp")
    run = project.run(sys.executable, "-m", "pytest", *flags)
    assert run.returncode == 0, run.stdout
    assert "1 of 6 module classes" in run.stdout


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_a_signal_leaves_no_process_and_no_folder(project):
    child = "subprocess.Popen(['sleep', '300'], start_new_session=True).pid"
    child = f"print(os.getpid(), {child}, file=open(os.environ['PIDS'], 'w'))"
    project.write(hangs=layer("Hangs", f"{child}; time.sleep(300)"))
    file = project.folder / "pids"
    environment = project.environment | {"PIDS": str(file)}
    with subprocess.Popen(
        ["gradgate", "scaffold", "lib.hangs"], cwd=project.folder, env=environment
    ) as command:
        while command.poll() is None and not (file.exists() and file.read_text()):
            time.sleep(0.1)
        command.terminate()
    assert command.returncode == 128 + signal.SIGTERM
    assert not list((project.folder / "tmp").iterdir())
    for _ in range(100):  # The child is killed, but not waited for.
        if any(map(is_running, file.read_text().split())):
            time.sleep(0.1)
    assert not any(map(is_running, file.read_text().split()))


def test_a_limit_that_is_no_number_is_refused_in_one_line(project):
    run = project.run("gradgate", "scaffold", "lib", GRADGATE_SCAFFOLD_TIMEOUT="2m")
    assert run.returncode == 2
    (line,) = run.stderr.splitlines()
    assert "GRADGATE_SCAFFOLD_TIMEOUT is '2m'; expected a number of seconds" in line


def test_the_guard_ends_a_block_that_hangs_and_undoes_itself(tmp_path):
    before = (Path.cwd(), dict(os.environ), signal.getsignal(signal.SIGALRM))
    with pytest.raises(OutOfTime), guarded(0.2) as effects:
        scratch = Path.cwd()
        Path("log.txt").touch()
        time.sleep(300)
    assert set(effects) == {"it writes to log.txt"}
    assert (Path.cwd(), dict(os.environ), signal.getsignal(signal.SIGALRM)) == before
    assert not scratch.exists()
    (tmp_path / "allowed again").touch()


@pytest.mark.parametrize(
    ("text", "is_script"),
    [
        ("torch.save(model, 'a.pt')", True),
        ("with open('a', mode='wb') as file: pass", True),
        ("Path('a').open('a')", True),
        ("args = parser.parse_args()", True),
        ("for x in data:\n  model(x).backward()", True),
        ("def store(): torch.save(0, 'a')\ndef go(): store()\nresult = go()", True),
        ("os.system('make')", True),
        ("def store(): torch.save(0, 'a')", False),
        ("if __name__ == '__main__': main()", False),
        ("text = open('a.txt').read()", False),
        ("text = open('a').read()", False),
        ("version = subprocess.check_output(['nvcc'])", False),
        ("register_models(__name__)\n__all__.append('a')\nwarnings.warn('old')", False),
    ],
)
def test_a_script_is_told_from_a_module_by_what_it_calls(text, is_script):
    assert bool(why_script(ast.parse(text))) == is_script


def test_classes_are_read_from_the_text_of_modules_that_are_not_imported(tmp_path, monkeypatch):
    (tmp_path / "unread").mkdir()
    (tmp_path / "unread" / "a.py").write_text(
        "class Own(nn.Module):\n  def forward(self, x): ...\n"
        "class Heir(Own): ...\nclass Wide(nn.Linear): ...\nclass Base(nn.Module): ...\n"
        "class Step(Function):\n  @staticmethod\n  def forward(ctx, x): ...\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert layer_names(modules_of("unread")) == ["unread.a.Heir", "unread.a.Own", "unread.a.Wide"]


def test_names_that_ask_for_weights_or_files_are_known():
    assert all(map(names_a_resource, ["pretrained", "use_pretrained", "weights", "ckpt_path", "download"]))
    assert not any(map(names_a_resource, ["drop_path", "share_weights", "bidirectional", "dim"]))
