"""`rekern explain` on ops. Starting PyTorch takes most of the time, so the oldest one is used."""

from pathlib import Path

from support import (
    DIVERGED,
    FIXTURES,
    INCONCLUSIVE,
    NEW,
    OLDER,
    OLDEST,
    PLANTING,
    SAME,
    TRAIN,
    assert_whole,
    line_of,
    record,
    run,
    script,
    steps_of,
)

CAUSES = FIXTURES / "causes.py"
PIECES = ("cpu_isa", "threads", "tf32", "overflow", "overflow_on_the_way", "overflow_to_nan", "nan")
NO_PYTHON = {"REKERN_PYTHON": "/bin/false"}


def explain(*words, python=OLDEST, status=DIVERGED, **variables):
    choice = ("--python", python) if python else ()
    return run("rekern", "explain", *words, "--json", *choice, status=status, **variables)


def explain_two(*options, **keywords):
    return explain("ref.rekern", "run.rekern", *options, **keywords)


def causes_of(verdict):
    return [(each["cause"], each["source"]) for each in verdict["causes"]]


def marked(cause, mark=None):
    return cause, line_of(CAUSES, f"cause: {mark or cause}")


def evidence_of(verdict, index=0):
    return verdict["causes"][index]["evidence"]


def steps_at(mark):
    return [step.number for step in steps_of() if step.source == marked(mark)[1]]


def check_audit():
    verdict = explain("ref.rekern")
    assert_whole(verdict)
    assert causes_of(verdict) == [
        marked("cpu-isa"),
        marked("overflow", "cpu-isa"),
        marked("threads"),
        marked("tf32"),
        marked("overflow"),
        marked("overflow", "by way of infinity"),
        marked("nan"),
    ]
    assert "is 0 with 1 thread, and 131072 with 2 threads" in evidence_of(verdict, 2)
    assert "1025 with TF32 imitated" in evidence_of(verdict, 3)
    assert "it is 100000, which is beyond 65504" in evidence_of(verdict, 4)

    verdict = explain("ref.rekern", python=None, status=INCONCLUSIVE, **NO_PYTHON)
    gaps = {gap["name"] for gap in verdict["gaps"]}
    assert "aten::sinh" in gaps
    assert "aten::full" not in gaps


def check_other_settings():
    settings = {"ATEN_CPU_CAPABILITY": "default", "OMP_NUM_THREADS": "2"}
    record(OLDEST, CAUSES, *PIECES, output="run.rekern", **settings)
    verdict = explain_two()
    assert causes_of(verdict) == [marked("cpu-isa"), marked("overflow", "cpu-isa")]
    assert "=default, all 64 values of out[0] match the other run" in evidence_of(verdict)
    assert "so the reference is wrong" in evidence_of(verdict)

    verdict = explain_two("--step", *steps_at("threads"))
    assert causes_of(verdict) == [marked("threads")]
    assert "with 2 threads, out[0] matches the other run" in evidence_of(verdict)


def check_faulty_device():
    product, partial_sum, spoiled = (steps_at(m)[-1] for m in ("tf32", "partial sum", "threads"))
    faults = f"{product}:tf32,{partial_sum}:narrow,{spoiled}:nan"
    settings = {"ATEN_CPU_CAPABILITY": "avx2", "PLANT_IN": "float32,float16"}
    record(OLDEST, PLANTING, faults, CAUSES, *PIECES, output="run.rekern", **settings)

    verdict = explain_two()
    assert (verdict["first_divergence"]["step"], verdict["causes"]) == (spoiled, [])
    verdict = explain_two("--step", product)
    assert causes_of(verdict) == [marked("tf32")]
    assert "to 10 bits, all 4,096 values of out[0] match the other run" in evidence_of(verdict)
    verdict = explain_two("--step", partial_sum)
    assert causes_of(verdict) == [marked("overflow", "partial sum")]
    assert evidence_of(verdict).startswith("in the other run, its inputs are finite")


def test_each_cause_is_named_from_one_trace_and_from_two():
    record(OLDEST, CAUSES, *PIECES, ATEN_CPU_CAPABILITY="avx2")
    check_audit()
    check_other_settings()
    check_faulty_device()


HARMLESS = """
import math, runpy, sys
causes, train, *pieces = sys.argv[1:]
options = ["--threads", "2", "--no-onednn"] if torch.get_num_threads() > 1 else []
for sys.argv in ([causes, *pieces], [train, "conv", "--steps", "1", *options]):
    runpy.run_path(sys.argv[0], run_name="__main__")

scores = torch.randn(4, 4)
(scores + torch.full((4, 4), -math.inf).triu(1)).softmax(1)
lowest = torch.full((4, 4), torch.finfo().min).triu(1)
lowest + lowest
torch.full((4, 4), -1e9).triu(1).half()
torch.zeros(40).log()
torch.zeros(40).pow(-1.5)
scores.masked_fill(scores > 0, math.nan).sum()

# With 8 threads this is beyond the tolerance, but only in its last digits.
torch.manual_seed(0)
images = torch.randn(512, 64, 64, 2).permute(0, 3, 1, 2)
torch.nn.functional.batch_norm(images, None, None, training=True)

weight = torch.ones(4, requires_grad=True)
((weight.half() * 4).float().sum() * 32768).backward()
try:
    torch._amp_foreach_non_finite_check_and_unscale_([weight.grad], torch.zeros(1), torch.ones(1))
except NotImplementedError:
    pass  # it is a step all the same

torch.backends.cuda.matmul.allow_tf32 = True
torch.eye(8) @ torch.eye(8)
scores @ scores
"""


def test_harmless_rounding_and_wanted_infinities_are_no_finding():
    command = (OLDEST, script(HARMLESS), CAUSES, TRAIN, *(f"healthy:{each}" for each in PIECES))
    record(*command, ATEN_CPU_CAPABILITY="avx2")
    last = steps_of()[-1].number
    Path("rules.ini").write_text(f"[aten::mm]\nsteps = {last}\nrtol = 0.01\natol = 0.01\n")
    verdict = explain("ref.rekern", "--rules", "rules.ini", status=SAME)
    assert_whole(verdict)
    assert verdict["causes"] == []

    record(*command, output="run.rekern", ATEN_CPU_CAPABILITY="avx2", OMP_NUM_THREADS="2")
    verdict = explain_two("--ignore", "aten::native_batch_norm", status=SAME)
    assert verdict["unstable"][0]["name"] == "aten::convolution_backward"
    assert verdict["causes"] == []


def test_releases_are_blamed_for_a_masked_row_and_for_draws():
    command = (CAUSES, "healthy:attention", "healthy:draws", "attention", "draws")
    record(OLDER, *command)
    record(NEW, *command, output="run.rekern")
    verdict = explain_two(python=NEW)
    assert causes_of(verdict) == [marked("library-version", "masked row")]
    assert [verdict["causes"][0]["step"]] == steps_at("masked row")[1:]
    assert "so the reference is wrong" in evidence_of(verdict)
    assert explain_two("--step", steps_at("masked row")[0], python=OLDER)["causes"] == []

    healthy, faulty = steps_at("draws")
    verdict = explain_two("--step", faulty, python=OLDER)
    assert causes_of(verdict) == [marked("library-version", "draws")]
    assert "all 1,000 values of out[0] match the reference" in evidence_of(verdict)
    verdict = explain_two("--step", faulty, python=None, **NO_PYTHON)
    assert evidence_of(verdict).startswith("by the traces alone")
    assert explain_two("--step", healthy, python=None, **NO_PYTHON)["causes"] == []
