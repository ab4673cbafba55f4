"""Helpers for the tests in this folder. Each test runs in a new, empty folder of its own."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD"])
FIXTURES = SOURCE / "fixtures/pytorch"
TRAIN = FIXTURES / "train.py"
PLANTING = FIXTURES / "planting.py"

sys.path.insert(0, str(BUILD / "lib/rekern/python"))


def python_with(version):
    return SOURCE / f"build/pytorch-{version}/bin/python"


NEW = python_with("2.14.1")
OLDER = python_with("2.4.0")
OLDEST = python_with("1.13.1")
WITHOUT_MODES = python_with("1.10.0")

# For ATEN_CPU_CAPABILITY. PyTorch takes that on trust, and crashes where the processor lacks it.
WIDEST_VECTORS = "avx512" if " avx512vl" in Path("/proc/cpuinfo").read_text() else "avx2"

SAME, DIVERGED, INCONCLUSIVE, ERROR = 0, 1, 125, 128


def run(*words, status=0, **variables):
    """Returns stdout and stderr together, unless the command prints JSON."""
    words = [str(word) for word in words]
    environment = {**os.environ, "OMP_NUM_THREADS": "1", **variables}
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    said = done.stdout + done.stderr
    assert status in (None, done.returncode), f"{words} gave {done.returncode}:\n{said[-3000:]}"
    return json.loads(done.stdout) if "--json" in words else said


def script(text, name="script.py"):
    """Its first line is `import torch`."""
    Path(name).write_text("import torch" + textwrap.dedent(text))
    return name


def line_of(path, words):
    """As a step gives its source."""
    (number,) = (
        n for n, line in enumerate(Path(path).read_text().splitlines(), 1) if words in line
    )
    return f"{Path(path).name}:{number}"


def record(*command, options=(), output="ref.rekern", **variables):
    return run("rekern", "record", "-o", output, *options, "--", *command, **variables)


def replay(*options, python=NEW, status=SAME, trace="ref.rekern", **variables):
    return run(
        "rekern",
        "replay",
        trace,
        "--json",
        "--python",
        python,
        *options,
        status=status,
        **variables,
    )


def check(*command, options=(), status=SAME, **variables):
    words = ("rekern", "check", "ref.rekern", "--json", *options, "--", *command)
    return run(*words, status=status, **variables)


def steps_of(path="ref.rekern"):
    import rekern

    return list(rekern.open(path))


def named(steps, name):
    return [step for step in steps if step.name == name]


def where(found):
    return found["name"], found["source"]


def assert_whole(verdict):
    assert not verdict["gaps"], verdict["gaps"]
    assert verdict["steps"]["compared"] == verdict["steps"]["total"] > 0, verdict["steps"]


def build_extension(python):
    """Leaves filters.so here. It is compiled once for each PyTorch."""
    folder = BUILD / "fixtures" / python.parents[1].name
    sources = [FIXTURES / "extension.cpp", FIXTURES / "extension_kernel.cu"]
    built = folder / "filters.so"
    if not built.exists() or built.stat().st_mtime < max(each.stat().st_mtime for each in sources):
        folder.mkdir(parents=True, exist_ok=True)
        _compile(python, sources, "filters.new")
        run("mv", "filters.new", built)
    os.symlink(built, "filters.so")


def _compile(python, sources, output):
    asking = """
import sys, sysconfig, torch
from torch.utils import cpp_extension as e
folders = [*e.include_paths(), sysconfig.get_path("include"), sys.prefix + "/include"]
print(*("-I" + folder for folder in folders), *("-L" + folder for folder in e.library_paths()))
"""
    flags = subprocess.check_output([python, "-c", asking], text=True).splitlines()[-1].split()
    standard = "-std=c++20" if python == NEW else "-std=c++17"
    nvcc = os.environ["NVCC"].split()
    run("g++", standard, "-w", "-fPIC", "-c", sources[0], "-o", "host.o", *flags)
    libraries = ["-L" + str(python.parents[1] / "lib"), "-ltorch_python", "-ltorch_cpu", "-lc10"]
    kernel = ["-shared", "-Xcompiler", "-fPIC", "-cudart", "shared", sources[1]]
    run(*nvcc, *kernel, "host.o", "-o", output, *flags, *libraries)
