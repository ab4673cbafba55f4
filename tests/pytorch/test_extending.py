"""Extensions, torch.compile, notebooks, and rekern as a Python package."""

import json
import os
from pathlib import Path

import numpy
from support import (
    BUILD,
    DIVERGED,
    INCONCLUSIVE,
    NEW,
    OLDER,
    OLDEST,
    SOURCE,
    WITHOUT_MODES,
    assert_whole,
    build_extension,
    check,
    line_of,
    named,
    record,
    replay,
    run,
    script,
    steps_of,
    where,
)

FILTERING = """
import filters
x = torch.linspace(-3, 3, 256).reshape(16, 16).softmax(1)
x = filters.smooth(x, weight=0.5)
total = torch.ones(16, 16)
type("Holder", (), {"add": filters.accumulate})().add(total, x)
print(total[:4].log().sum())
"""


def test_a_fault_in_an_extension_is_reported_under_its_name():
    build_extension(OLDER)
    record(OLDER, script(FILTERING))
    (step,) = named(steps_of(), "filters.smooth")
    x = step.inputs["arg0"].numpy().ravel()
    expected = x + numpy.concatenate(([0], x[:-1])) / 2
    numpy.testing.assert_allclose(step.outputs["out[0]"].numpy().ravel(), expected, rtol=1e-6)

    first = check(OLDER, "script.py", status=DIVERGED, FAULT="element")["first_divergence"]
    assert where(first) == ("filters.smooth", line_of("script.py", "smooth"))
    assert first["position"] == [2, 5]
    first = check(OLDER, "script.py", status=DIVERGED, FAULT="start")["first_divergence"]
    assert (first["name"], first["buffer"]) == ("filters.accumulate", "out.arg0")
    assert_whole(check(OLDER, "script.py", ATEN_CPU_CAPABILITY="default"))

    assert "--allow-module filters" in replay(python=OLDER, status=INCONCLUSIVE)["gaps"][0]["text"]
    assert_whole(replay("--allow-module", "filters", python=OLDER))
    verdict = replay("--allow-module=filters.so", python=OLDER, status=DIVERGED, FAULT="element")
    assert verdict["first_divergence"]["name"] == "filters.smooth"


def test_a_replay_survives_a_crash():
    build_extension(OLDER)
    record(OLDER, script(FILTERING))
    verdict = replay("--allow-module", "filters", python=OLDER, status=DIVERGED, FAULT="crash")
    first = verdict["first_divergence"]
    assert (first["name"], first["kind"], verdict["steps"]["diverged"]) == (
        "filters.smooth",
        "fault",
        1,
    )
    assert "Aborted" in first["error"]
    assert_whole(verdict)


def test_kernels_of_an_extension_replay_without_it():
    build_extension(OLDER)
    text = """
    import ctypes, filters
    x = filters.cuda.square(torch.arange(64.0) + 1)
    pointer = ctypes.c_void_p(x.data_ptr())
    ctypes.CDLL("./filters.so").square_on_device(pointer, pointer, 4)
    x.sum()
    """
    record(OLDER, script(text))
    kinds = [step.kind for step in steps_of()]
    assert kinds == ["operator", "operator", "extension", "kernel", "kernel", "operator"]
    verdict = check(OLDER, "script.py", options=["--device", "cpu:a100,sms=16"], status=DIVERGED)
    assert verdict["first_divergence"]["within"] == "filters.cuda.square"
    os.remove("filters.so")
    assert_whole(replay(python=OLDER))
    first = replay("--device", "cpu:a100,sms=16", python=OLDER, status=DIVERGED)["first_divergence"]
    assert first["name"].startswith("square_kernel")
    assert (first["within"], first["source"], first["index"]) == (
        "filters.cuda.square",
        "script.py:3",
        5,
    )


def test_a_pytorch_without_modes_says_so_and_records_the_rest():
    build_extension(WITHOUT_MODES)
    Path("data.txt").write_text("1")
    text = FILTERING.replace("-3, 3", "-random.random(), int(open('data.txt').read())")
    said = record(WITHOUT_MODES, script("\nimport random" + text))
    assert "PyTorch 1.10.0 has no dispatch modes" in said
    assert [step.name for step in steps_of()] == ["filters.smooth", "filters.accumulate"]
    shown = run("rekern", "show", "ref.rekern", "--all")
    assert "data.txt" in shown
    assert "> tensor(" in shown
    assert "1.10.0" in run("rekern", "env", "ref.rekern")
    assert check(WITHOUT_MODES, "script.py", options=["--allow-gaps"])["verdict"] == "identical"
    first = check(WITHOUT_MODES, "script.py", status=DIVERGED, FAULT="element")["first_divergence"]
    assert first["name"] == "filters.smooth"


COMPILING = """
@torch.compile(fullgraph=True)
def fused(x):
    return (x.sin() * 3 + x.exp()).sum(1)

x = torch.linspace(0, 1, 512).reshape(8, 64).requires_grad_()
for _ in range(2):
    y = fused(x)
    y.sum().backward()
print("result", y.tolist(), torch._dynamo.utils.counters["stats"]["unique_graphs"])
"""


def test_compiled_regions_are_steps_and_stay_compiled():
    cache = {"TORCHINDUCTOR_CACHE_DIR": str(BUILD / "fixtures/inductor"), "CXX": "g++"}
    said = record(NEW, script(COMPILING), **cache)
    (result,) = (line for line in said.splitlines() if line.startswith("result"))
    assert result.endswith("] 1")
    graphs = named(steps_of(), "torch.compile")
    assert [graph.phase for graph in graphs] == ["forward", "backward"] * 2
    assert graphs[0].source == line_of("script.py", "@torch.compile")
    assert not named(steps_of(), "aten::sin")
    x = numpy.linspace(0, 1, 512).reshape(8, 64)
    numpy.testing.assert_allclose(
        graphs[1].outputs[0].numpy(), 3 * numpy.cos(x) + numpy.exp(x), 1e-5
    )
    assert check(NEW, "script.py", **cache)["verdict"] == "identical"
    assert "rekern check" in replay(status=INCONCLUSIVE)["gaps"][0]["text"]


def test_a_notebook_keeps_its_output_and_gives_one_trace():
    sources = ["import torch\nx = torch.ones(3)", "print('hello', x.sum().item())\nx.erf()"]
    cells = [
        {"cell_type": "code", "id": f"c{n}", "metadata": {}, "outputs": [], "source": source}
        for n, source in enumerate(sources)
    ]
    cells = [{**cell, "execution_count": None} for cell in cells]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    Path("book.ipynb").write_text(json.dumps(notebook))
    command = (NEW.with_name("jupyter"), "nbconvert", "--execute", "--to=notebook", "book.ipynb")
    own = {"PATH": f"{NEW.parent}:{os.environ['PATH']}", "HOME": os.getcwd()}
    record(*command, **own)
    assert "hello 3.0" in Path("book.nbconvert.ipynb").read_text()
    assert "> hello 3.0" in run("rekern", "show", "ref.rekern", "--all")
    assert named(steps_of(), "aten::erf")[0].source == "In[2]:2"
    assert check(*command, **own)["verdict"] == "identical"


CELL = """
import rekern
torch.ones(2).tan()
try:
    with rekern.record("cell.rekern"):
        torch.ones(2).erf()
        raise KeyError
except KeyError:
    torch.ones(2).tan()
with rekern.record("summary.rekern", "summary"):
    torch.ones(2).erf()
"""


def raises(kind, words, function):
    try:
        function()
    except kind as error:
        return words in str(error)
    return False


def test_pip_installs_the_command_and_the_package():
    import rekern

    wheel = (NEW, "-m", "pip", "wheel", "-q", "--no-build-isolation", "--no-deps", SOURCE)
    run(*wheel, REKERN_BUILD=str(BUILD))
    run(OLDEST, "-m", "venv", "--system-site-packages", "--without-pip", "venv")
    python = os.path.abspath("venv/bin/python")
    run(python, "-m", "pip", "install", "-q", "--no-index", *Path().glob("*.whl"))
    run(python, script(CELL))
    with rekern.open("cell.rekern") as trace:
        assert [step.name for step in trace] == ["aten::ones", "aten::erf"]
        output = trace[1].outputs[0]
        numpy.testing.assert_allclose(output.numpy(), 0.8427008, rtol=1e-6)
        assert raises(IndexError, "no step 2", lambda: trace[2])
    assert raises(rekern.Error, "has been closed", output.numpy)
    assert raises(rekern.Error, "--level full", rekern.open("summary.rekern")[1].outputs[0].numpy)
    assert raises(rekern.Error, "not a rekern trace", lambda: rekern.open("script.py"))
    assert "identical: 2 of 2" in run("venv/bin/rekern", "replay", "cell.rekern")
    said = run("venv/bin/rekern", "record", "-o", "ref.rekern", "--", python, "script.py")
    assert "cell.rekern is not written" in said
    assert len(steps_of()) == 8
