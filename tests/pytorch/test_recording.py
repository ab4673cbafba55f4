"""What a trace holds of a PyTorch program. Expected values come from NumPy, or from the script."""

import json
import os
from pathlib import Path

import numpy
from support import (
    ERROR,
    FIXTURES,
    INCONCLUSIVE,
    NEW,
    OLDER,
    OLDEST,
    TRAIN,
    assert_whole,
    check,
    line_of,
    named,
    record,
    replay,
    run,
    script,
    steps_of,
)


def weights_in(said):
    return [line for line in said.splitlines() if line.startswith("weights")]


def assert_places(python):
    said = record(python, TRAIN, "transformer", "--steps", 2)
    assert weights_in(said) == weights_in(run(python, TRAIN, "transformer", "--steps", 2))
    steps = steps_of()
    norms = [(s.module, s.source, s.iteration) for s in named(steps, "aten::native_layer_norm")]
    first, second = line_of(TRAIN, "self.norm1(x)"), line_of(TRAIN, "self.norm2(x)")
    assert norms == [
        (f"layers.{layer}.{name}", line, iteration)
        for iteration in (0, 1)
        for layer in (0, 1)
        for name, line in (("norm1", first), ("norm2", second))
    ]
    updates = named(steps, "aten::addcdiv_")
    assert {step.phase for step in updates} == {"optimizer"}
    assert updates[0].module == "embed.weight"
    backward = named(steps, "aten::native_layer_norm_backward")
    assert {step.phase for step in backward} == {"backward"}
    return [(step.module, step.source) for step in backward[:4]], [n[:2] for n in norms[3::-1]]


def test_steps_have_their_places_and_results_stay_as_they_were():
    backward, forward = assert_places(NEW)
    assert backward == forward


def test_the_oldest_pytorch_does_too():
    assert_places(OLDEST)
    assert_whole(replay(python=OLDEST))


def test_types_and_layouts_are_kept():
    record(
        NEW,
        script("""
        x = torch.arange(24.0).reshape(2, 3, 4) - 7
        for dtype in "bfloat16 float16 float8_e4m3fn float8_e5m2 int16 float64 bool".split():
            x.to(getattr(torch, dtype))
        x.permute(2, 0, 1)[::2].neg()
        z = torch.complex(x[0], x[1])
        z.conj().t() @ z
        torch.ones(1).expand(1000, 1000).max()
        torch.empty(1000, 1000)[7].fill_(2).sum()
        """),
    )
    steps = steps_of()
    x = numpy.arange(24.0).reshape(2, 3, 4) - 7
    casts = [step.outputs[0] for step in named(steps, "aten::_to_copy")]
    narrow = "bfloat16 float16 float8_e4m3fn float8_e5m2".split()
    assert [cast.dtype for cast in casts[:4]] == narrow
    for cast in casts[:3] + casts[4:6]:
        numpy.testing.assert_array_equal(cast.numpy(), x)
    numpy.testing.assert_allclose(casts[3].numpy(), x, rtol=1 / 8)
    numpy.testing.assert_array_equal(casts[6].numpy(), x != 0)
    (negation,) = named(steps, "aten::neg")
    assert negation.inputs["self"].strides == (2, 12, 4)
    numpy.testing.assert_array_equal(negation.outputs[0].numpy(), -x.transpose(2, 0, 1)[::2])
    (product,) = named(steps, "aten::mm")
    numpy.testing.assert_array_equal(product.inputs["self"].numpy(), (x[0] - 1j * x[1]).T)
    assert named(steps, "aten::max")[0].inputs[0].strides == (0, 0)
    assert os.path.getsize("ref.rekern") < 50_000
    assert replay()["verdict"] == "identical"

    run("rekern", "export", "ref.rekern", "--step", negation.number, "--buffer=self", "-o", "x.npy")
    numpy.testing.assert_array_equal(numpy.load("x.npy"), x.transpose(2, 0, 1)[::2])
    shown = run("rekern", "show", "ref.rekern", "--step", negation.number, "--json")
    assert (shown["inputs"][0]["strides"], shown["outputs"][0]["lowest"]) == ([2, 12, 4], -15)
    assert "strides [2,12,4]" in run("rekern", "show", "ref.rekern", "--step", negation.number)
    assert "f32[2,2,3]  script.py:5" in run("rekern", "show", "ref.rekern")


def test_writes_in_place_are_seen_however_they_happen():
    record(
        OLDEST,
        script("""
        x = torch.ones(4)
        x.add_(2)
        x.numpy()[0] = 10
        x.sum()
        x.data[1] = 20
        x.sum()
        torch.nn.BatchNorm1d(2, momentum=0.5)(torch.tensor([[1.0, 2], [3, 6]]))
        torch.ones(2, 3, 4) @ torch.ones(4, 5)
        """),
    )
    steps = steps_of()
    addition = named(steps, "aten::add_")[0]
    assert (addition.inputs[0].numpy()[0], addition.outputs[0].numpy()[0]) == (1, 3)
    assert [list(s.inputs[0].numpy()) for s in named(steps, "aten::sum")] == [
        [10, 3, 3, 3],
        [10, 20, 3, 3],
    ]
    (norm,) = named(steps, "aten::native_batch_norm")
    assert list(norm.inputs["running_mean"].numpy()) == [0, 0]
    assert list(norm.outputs["out.running_mean"].numpy()) == [1, 2]
    assert not [step for step in steps if "view" in step.name or "empty" in step.name]


def test_optimizers_that_return_nothing_have_their_results():
    record(
        NEW,
        script("""
        for kind in ("foreach", "fused"):
            weights = [torch.nn.Parameter(torch.ones(3)) for _ in range(2)]
            for each in weights:
                each.grad = torch.full((3,), 4.0)
            torch.optim.Adam(weights, lr=0.25, **{kind: True}).step()
        """),
    )
    steps = steps_of()
    for name in ("aten::_foreach_addcdiv_", "aten::_fused_adam_"):
        numpy.testing.assert_allclose(named(steps, name)[0].outputs["out.self[1]"].numpy(), 0.75)
    assert_whole(replay(python=OLDER))


def test_threads_are_followed():
    record(
        OLDEST,
        script("""
        import threading

        class Again(torch.autograd.Function):
            @staticmethod
            def forward(context, x, depth):
                context.depth = depth
                return x.clone()

            @staticmethod
            def backward(context, gradient):
                if context.depth:
                    with torch.enable_grad():
                        inner = Again.apply(torch.ones(1, requires_grad=True), context.depth - 1)
                    inner.backward()
                return gradient.cosh(), None

        x = torch.ones(1, requires_grad=True)
        thread = threading.Thread(target=lambda: x.sin().backward())
        thread.start()
        thread.join()
        Again.apply(x, 70).backward()
        """),
    )
    steps = steps_of()
    assert [len(named(steps, "aten::" + name)) for name in ("sin", "cos", "cosh")] == [1, 1, 71]
    assert {step.source for step in named(steps, "aten::cosh")} == {line_of("script.py", "cosh")}


def test_the_exit_waits_for_a_native_thread_that_has_the_mode():
    """As autograd's threads have it, for a moment after backward()."""
    record(
        OLDEST,
        script("""
        import _thread
        import os
        import time

        def linger(mode):
            time.sleep(0.3)
            os.write(marker, b"let go")

        marker = os.open("marker", os.O_WRONLY | os.O_CREAT)
        torch.ones(1).sin()
        _thread.start_new_thread(linger, (torch._C._get_dispatch_stack_at(0),))
        """),
    )
    assert Path("marker").read_text() == "let go"


GAN = """
import sys
parts = [torch.nn.Parameter(torch.ones(1)) for _ in range(3)]
optimizers = [torch.optim.SGD([part], lr=0.1) for part in parts[: int(sys.argv[1])]]
try:
    optimizers[0].step(lambda: 1 / 0)
except ZeroDivisionError:
    pass
for iteration in range(5):
    torch.full((1,), float(iteration)).erf()
    for part, optimizer in zip(parts[:2], optimizers):
        part.sum().backward()
        optimizer.step()
"""


def iterations_of(steps):
    return [(int(s.inputs[0].numpy()[0]), s.iteration) for s in named(steps, "aten::erf")]


def test_iterations_are_counted_once_with_two_optimizers():
    record(OLDEST, script(GAN), 2)
    whole = steps_of()
    assert iterations_of(whole) == [(n, n) for n in range(5)]
    record(OLDEST, "script.py", 3, output="idle.rekern")
    assert iterations_of(steps_of("idle.rekern"))[2:] == [(n, n) for n in range(2, 5)]

    record(NEW, "script.py", 2, options=["--iterations", "2:4"])
    assert iterations_of(steps_of()) == [(2, 2), (3, 3)]
    assert_whole(check(NEW, "script.py", 2))
    record(OLDEST, "script.py", 2, options=["--iterations", "2:4"])
    window = [(step.number, step.name) for step in steps_of()]
    assert window == [(step.number, step.name) for step in whole if step.iteration in (2, 3)]


def test_a_window_that_is_never_reached_is_explained():
    said = record(OLDEST, script(GAN), 2, options=["--iterations", "9:"], status=ERROR)
    assert "no step within --iterations" in said
    said = record(OLDEST, "script.py", 2, options=["--iterations", "4:2"], status=ERROR)
    assert "--iterations takes a range" in said


def test_inference_mode_and_autocast_give_the_usual_ops():
    record(
        NEW,
        script("""
        layer = torch.nn.Linear(4, 4)
        x = torch.ones(2, 4)
        with torch.inference_mode():
            layer(x).t().reshape(8)
        with torch.autocast("cpu"):
            layer(x)
        """),
    )
    steps = steps_of()
    names = [step.name[6:] for step in steps if step.number > named(steps, "aten::ones")[0].number]
    assert names == ["addmm", "clone", "_to_copy", "_to_copy", "_to_copy", "addmm"]
    assert steps[-1].outputs[0].dtype == "bfloat16"


def test_a_mode_changes_the_gradient_of_prod_by_rounding_only():
    text = """
    x = torch.linspace(0.5, 1.5, 1024).reshape(32, 32).requires_grad_()
    x.prod(1).sum().backward()
    print(x.grad.flatten().tolist())
    """
    plain = json.loads(run(OLDEST, script(text)))
    recorded = [line for line in record(OLDEST, "script.py").splitlines() if line.startswith("[")]
    numpy.testing.assert_allclose(json.loads(recorded[0]), plain, rtol=1e-5)
    assert check(OLDEST, "script.py")["verdict"] == "identical"


def test_settings_and_versions_join_the_environment():
    import rekern

    record(
        NEW,
        script("""
        import numpy
        torch.set_num_threads(2)
        torch.ones(2, 2) @ torch.ones(2, 2)
        torch.use_deterministic_algorithms(True)
        torch.backends.cuda.matmul.allow_tf32 = True
        torch.ones(2, 2) @ torch.ones(2, 2)
        """),
    )
    facts = rekern.open("ref.rekern").facts
    for name, value in (
        ("PyTorch", "2.14.1"),
        ("numpy", numpy.__version__),
        ("PyTorch's threads", "2"),
        ("Deterministic algorithms", "on"),
        ("TF32 in matrix products", "off"),
        ("TF32 in matrix products", "on"),
    ):
        assert ("library " + name, value) in facts, name
    products = named(steps_of(), "aten::mm")
    shown = [run("rekern", "show", "ref.rekern", "--step", step.number) for step in products]
    assert ["TF32" in text for text in shown] == [False, True]


def test_odd_tensors_and_errors_do_not_disturb_the_program():
    said = record(
        NEW,
        script("""
        from torch.testing._internal.two_tensor import TwoTensor
        print("sum", torch.eye(3).to_sparse().sum().item())
        torch.ones(3, device="meta").tan()
        TwoTensor(torch.ones(2), torch.zeros(2)).cos()
        try:
            torch.ones(2, 3) @ torch.ones(2, 3)
        except RuntimeError as error:
            print("caught", error)
        """),
    )
    assert "sum 3.0" in said
    assert "caught mat1 and mat2" in said
    steps = steps_of()
    assert "sparse" in named(steps, "aten::sum")[0].gap
    assert (len(named(steps, "aten::tan")), len(named(steps, "aten::cos"))) == (0, 2)
    assert "cannot be multiplied" in named(steps, "aten::mm")[0].error
    verdict = replay(status=INCONCLUSIVE)
    assert "fails here as it did" in verdict["notes"][0]["text"]
    replay("--allow-gaps")


def test_the_habits_of_real_programs_give_what_they_gave():
    def results(said):
        return [line for line in said.splitlines() if line and not line.startswith("rekern")]

    for python in (NEW, OLDER, OLDEST):
        habits = (python, "-W", "ignore", FIXTURES / "habits.py")
        plain = results(run(*habits))
        assert results(record(*habits)) == plain
        assert [line.split()[0] for line in plain if "raises" in line] == ["change_after_forward"]
        verdict = replay("--ignore", "higher_order::*", python=python)
        assert (verdict["verdict"], verdict["gaps"]) == ("identical", [])


def test_python_is_reached_whatever_its_options():
    script("\ntorch.ones(1).erf()\n")
    packages = next(OLDEST.parents[1].glob("lib/python3.*/site-packages"))
    for command in (
        [OLDEST, "-I", "script.py"],
        [OLDEST, "-Es", "-m", "script"],
        ["env", f"PYTHONPATH={packages}", OLDEST, "-S", "script.py"],
        ["sh", "-c", f"PYTHONPATH=. {OLDEST} script.py"],
    ):
        record(*command)
        assert [step.name for step in steps_of()] == ["aten::ones", "aten::erf"], command


def test_another_sitecustomize_still_runs():
    os.mkdir("own")
    Path("own/sitecustomize.py").write_text("MARK = 'mine'")
    text = "\nimport sitecustomize\nprint(sitecustomize.MARK, torch.ones(1))\n"
    assert "mine tensor" in record(OLDEST, script(text), PYTHONPATH=os.path.abspath("own"))


def test_no_ops_leaves_python_alone():
    text = "\nimport sys\nprint('rekern' in sys.modules, torch.ones(1))\n"
    assert "False tensor" in record(OLDEST, script(text), options=["--no-ops"], status=ERROR)
