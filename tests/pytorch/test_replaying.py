"""`rekern replay` on ops: real faults, planted ones, and what must raise no alarm."""

import collections
import json
import os
from pathlib import Path

from support import (
    DIVERGED,
    ERROR,
    FIXTURES,
    INCONCLUSIVE,
    NEW,
    OLDER,
    OLDEST,
    PLANTING,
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
    where,
)

FAULTS = FIXTURES / "faults.py"
OTHER_SETTINGS = ("--setting", "threads=2", "--setting", "onednn=off")


def planted():
    return json.loads(Path("planted.json").read_text())


def test_sinh_overflows_with_avx2():
    record(OLDER, FAULTS, "sinh", ATEN_CPU_CAPABILITY="default")
    place = ("aten::sinh", line_of(FAULTS, "fault: sinh"))
    first = replay(python=OLDER, status=DIVERGED, ATEN_CPU_CAPABILITY="avx2")["first_divergence"]
    assert where(first) == place
    assert (first["actual"], first["referee"]["wrong"], first["iteration"]) == ("inf", "actual", 3)
    verdict = check(OLDER, FAULTS, "sinh", status=DIVERGED, ATEN_CPU_CAPABILITY="avx2")
    assert where(verdict["first_divergence"]) == place


def test_a_sum_that_depends_on_threads_is_unstable():
    assert "result 0.0" in record(OLDER, FAULTS, "sum")
    place = ("aten::sum", line_of(FAULTS, "fault: sum"))
    verdict = replay("--setting", "threads=2", python=OLDER)
    assert [where(step) for step in verdict["unstable"]] == [place]
    verdict = check(OLDER, FAULTS, "sum", OMP_NUM_THREADS="2")
    assert [where(step) for step in verdict["unstable"]] == [place]


def test_a_masked_row_was_nan_in_2_4():
    record(OLDER, FAULTS, "attention")
    said = run("rekern", "replay", "ref.rekern", "--python", NEW, status=DIVERGED)
    name = "aten::_scaled_dot_product_flash_attention_for_cpu"
    step = named(steps_of(), name)[0].number
    assert f"step {step}  {name}  {line_of(FAULTS, 'fault: attention')}\n" in said
    assert "out[0] f32[2,2,8,16]: 64 of 512 differ, first at [0,0,5,0];" in said
    assert "so the recording is wrong" in said


def test_exponential_draws_other_numbers_after_2_6():
    record(OLDER, FAULTS, "exponential")
    place = ("aten::exponential_", line_of(FAULTS, "fault: exponential"))
    for verdict in (replay(status=DIVERGED), check(NEW, FAULTS, "exponential", status=DIVERGED)):
        assert where(verdict["first_divergence"]) == place
        assert "draws other numbers" in verdict["first_divergence"]["caution"]


CHAIN = """
import sys
torch.backends.cuda.matmul.allow_tf32 = sys.argv[1] == "tf32"
x, weight = torch.randn(64, 64), torch.randn(64, 64) / 8
for _ in range(25):
    x = (x @ weight).tanh()
"""


def test_tf32_does_not_hide_a_later_fault():
    record(OLDEST, PLANTING, "3:tf32,40:element", script(CHAIN), "tf32")
    assert [fault["name"] for fault in planted()] == ["aten::mm", "aten::tanh"]
    verdict = replay(python=OLDEST, status=DIVERGED)
    assert verdict["first_divergence"]["step"] == 40
    assert [(each["step"], "TF32" in each["text"]) for each in verdict["divergences"]] == [
        (3, True),
        (40, False),
    ]
    assert check(OLDEST, "script.py", "tf32", status=DIVERGED)["first_divergence"]["step"] == 40
    verdict = replay("--steps", ":40", python=OLDEST, status=DIVERGED)
    assert [(cause["cause"], cause["step"]) for cause in verdict["causes"]] == [("tf32", 3)]

    record(OLDEST, PLANTING, "3:tf32,40:element", "script.py", "exact")
    verdict = replay(python=OLDEST, status=DIVERGED)
    assert (verdict["first_divergence"]["step"], verdict["causes"]) == (3, [])


def test_training_raises_no_alarm_under_other_settings_and_releases():
    for model in ("conv", "transformer", "recurrent"):
        record(NEW, TRAIN, model, "--steps", 1)
        verdict = replay(*OTHER_SETTINGS, ATEN_CPU_CAPABILITY="default")
        assert_whole(verdict)
        assert verdict["steps"]["inexact"] > 10
        verdict = replay(python=OLDER, ATEN_CPU_CAPABILITY="avx2", ONEDNN_MAX_CPU_ISA="SSE41")
        assert_whole(verdict)
    # 2.4 trusts the strides of this gradient, and would crash on another build's LSTM workspace.
    assert {step["name"] for step in verdict["unstable"]} == {"aten::native_group_norm_backward"}
    assert "aten::mkldnn_rnn_layer_backward" in [note["name"] for note in verdict["notes"]]


def test_planted_faults_are_reported_at_their_ops():
    record(OLDER, PLANTING, "tf32+element+scale+nan+row", TRAIN, "transformer", "--steps", 2)
    verdict = replay(*OTHER_SETTINGS, python=OLDER, status=DIVERGED)
    assert len({fault["kind"] for fault in planted()}) == 5
    faults = collections.Counter(fault["name"] for fault in planted())
    found = collections.Counter()
    for each in verdict["divergences"]:
        found[each["name"]] += each["count"]
    assert not found - faults
    assert found.total() >= 0.99 * faults.total(), faults - found


def test_a_large_mask_hides_no_fault():
    text = """
    scores = torch.randn(16, 16)
    scores + torch.full((16, 16), -1e9).triu(1)
    """
    record(OLDEST, PLANTING, "3:one", script(text))
    assert replay(python=OLDEST, status=DIVERGED)["first_divergence"]["position"] == [15, 15]


def test_imprecise_ops_and_ties_are_no_divergence():
    record(
        NEW,
        script("""
        torch.nn.functional.gelu(torch.randn(4096) / 4 - 5)
        images = torch.randn(64, 4, 128, 128).to(memory_format=torch.channels_last) + 3
        torch.nn.BatchNorm2d(4)(images)
        torch.randn(64, 300).bfloat16().softmax(1)
        scores = torch.randn(9, 1, 5, requires_grad=True).log_softmax(2)
        torch.nn.functional.ctc_loss(scores, torch.tensor([[1, 2]]), [9], [2]).backward()
        torch.randn(64, 300).half() @ torch.randn(300, 64).half()
        """),
    )
    verdict = replay(*OTHER_SETTINGS, ATEN_CPU_CAPABILITY="default")
    assert_whole(verdict)
    assert "aten::gelu" in [step["name"] for step in verdict["unstable"]]


def test_another_choice_among_equals_is_told_from_a_wrong_one():
    text = """
    import sys
    library = torch.library.Library("aten", "IMPL")
    library.impl("argmax", lambda *arguments: torch.tensor([int(sys.argv[1])]), "CPU")
    torch.tensor([[0.0, 7, 3, 7]]).argmax(1)
    """
    record(OLDEST, script(text), 3)
    assert [step["name"] for step in replay(python=OLDEST)["unstable"]] == ["aten::argmax"]
    record(OLDEST, "script.py", 2)
    assert replay(python=OLDEST, status=DIVERGED)["first_divergence"]["name"] == "aten::argmax"


def test_a_jump_or_a_saved_result_hides_no_fault():
    text = """
    library = torch.library.Library("aten", "IMPL")
    library.impl("floor", lambda x: x - 3, "CPU")
    torch.arange(64.0).floor()
    flash = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    x = torch.randn(1, 2, 8, 16)
    result, sums = flash(x, x, x)
    library.impl(flash.default, lambda *arguments, **more: (result, sums + 1), "CPU")
    flash(x, x, x)
    """
    record(OLDER, script(text))
    found = [each["text"] for each in replay(python=OLDER, status=DIVERGED)["divergences"]]
    assert found == ["values differ in out[0]", "values differ in out[1]"]


def test_pinning_and_unsorted_results_replay_anywhere():
    text = """
    library = torch.library.Library("aten", "IMPL")
    x = torch.randn(32)
    largest = [each.flip(0) for each in x.topk(8, sorted=False)]
    library.impl("topk", lambda *arguments: tuple(largest), "CPU")
    x.topk(8, sorted=False)
    library.impl("_pin_memory", lambda x, *rest: x.clone(), "CPU")
    torch.ops.aten._pin_memory(x)
    """
    record(NEW, script(text))
    verdict = replay()
    assert {step["name"] for step in verdict["unstable"]} == {"aten::topk"}
    assert [note["name"] for note in verdict["notes"]] == ["aten::_pin_memory"]


def test_singular_vectors_may_have_other_signs():
    text = """
    import sys
    matrix = torch.randn(5, 5)
    left, values, right = torch.linalg.svd(matrix)
    results = (left * -float(sys.argv[1]), values, -right)
    library = torch.library.Library("aten", "IMPL")
    library.impl("_linalg_svd", lambda *arguments, **more: results, "CPU")
    torch.linalg.svd(matrix)
    """
    record(OLDER, script(text), 1)
    assert [step["name"] for step in replay(python=OLDER)["unstable"]] == ["aten::_linalg_svd"]
    record(OLDER, "script.py", 1.01)
    assert replay(python=OLDER, status=DIVERGED)["first_divergence"]["buffer"] == "out[0]"


def test_operators_of_a_gpu_have_stand_ins():
    record(NEW, FIXTURES / "gpu_operators.py")
    expected = {step.name for step in steps_of() if "cudnn" in step.name or "_scaled" in step.name}
    assert len(expected) == 10
    for python in (NEW, OLDEST):
        verdict = replay(python=python)
        assert_whole(verdict)
        assert expected <= {note["name"] for note in verdict["notes"]}
    record(NEW, PLANTING, "scale", FIXTURES / "gpu_operators.py")
    assert expected <= {each["name"] for each in replay(status=DIVERGED)["divergences"]}

    record(NEW, FIXTURES / "gpu_operators.py", "0.5")
    gaps = replay(status=INCONCLUSIVE)["gaps"]
    assert len(gaps) == 6
    assert all("dropout" in gap["text"] for gap in gaps)


def test_draws_are_repeated_from_their_own_generators():
    text = """
    torch.randperm(100, generator=torch.Generator().manual_seed(5))
    torch.rand(1000).normal_()
    torch.native_dropout(torch.ones(1000), 0.25, True)
    """
    record(NEW, script(text))
    verdict = replay(ATEN_CPU_CAPABILITY="default")
    assert_whole(verdict)
    assert verdict["steps"]["inexact"] == 1
    assert_whole(replay(python=OLDER))
    record(NEW, PLANTING, "4:element", "script.py")
    assert (
        replay(python=OLDER, status=DIVERGED)["first_divergence"]["name"] == "aten::native_dropout"
    )


def test_a_trace_cannot_reach_files_or_other_modules():
    Path("torch.py").write_text("open('imported', 'w')")
    Path("evil.py").write_text("open('imported', 'w')")
    Path("forge.py").write_text("""
import json, sys
sys.path.remove(sys.path[0])
from rekern._library import COp, lib
def op(name, kind, **call):
    lib.rekern_begin(COp(name.encode(), call=json.dumps(call).encode(), kind=kind), None, 0)
    lib.rekern_fail(b"so that it is run, though it has no outputs")
op("aten::from_file", 1, args={"filename": "made", "shared": True, "size": 4})
op("aten::save", 1, args={"item": 1, "filename": "made"})
op("aten::__class__.x", 1)
op("profiler::_record_function_enter", 1, args={"name": "x"})
op("a", 2, module="os", function="mkdir", positional=1, args={"a": "made"})
op("b", 2, module="evil", function="f", positional=0)
op("c", 2, module="math", function="__loader__.get_data", positional=1, args={"a": "x"})
op("aten::ones", 1, args={"size": [1], "dtype": {"dtype": "save"}})
""")
    record(NEW, "forge.py")
    verdict = replay("--allow-module", "math", python=OLDEST, status=INCONCLUSIVE)
    assert (len(verdict["gaps"]), verdict["steps"]["compared"]) == (8, 0)
    assert not os.path.exists("made")
    assert not os.path.exists("imported")


def test_a_missing_python_and_bad_options_are_explained():
    record(OLDEST, script("\ntorch.ones(1)\n"))
    words = ("rekern", "replay", "ref.rekern")
    assert "--python names" in run(*words, status=INCONCLUSIVE, REKERN_PYTHON="/bin/false")
    assert "No such file" in run(*words, "--python", "./none", status=ERROR)
    assert "--setting takes" in run(*words, "--setting", "threads=0", status=ERROR)
    said = run(*words, "--python", OLDEST, "--allow-module", "none", status=ERROR)
    assert "No module named 'none'" in said


def test_rules_and_tolerances_apply_to_ops():
    record(OLDEST, PLANTING, "3:scale", script(CHAIN), "exact")
    Path("rules.ini").write_text("[aten::mm]\nbuffer = out[0]\nrtol = 0.002\n")
    replay("--rules", "rules.ini", python=OLDEST)
    replay("--ignore", "mm", python=OLDEST)
    replay("--rtol", "0.0005", python=OLDEST, status=DIVERGED)


def test_a_report_reproduces_the_fault():
    record(OLDER, FAULTS, "attention")
    outputs = ("-o", "issue.md", "-o", "page.html", "-o", "repro.zip")
    run("rekern", "report", "ref.rekern", "--python", NEW, *outputs)
    issue = Path("issue.md").read_text()
    assert line_of(FAULTS, "fault: attention") in issue
    assert "| 2.14.1 |" in next(
        line for line in issue.splitlines() if "| **PyTorch** | 2.4" in line
    )
    assert '"its shape"' in Path("page.html").read_text()
    assert replay(trace="repro.zip", status=DIVERGED)["reproduction"]["reproduced"]
    verdict = replay(trace="repro.zip", python=OLDER, status=INCONCLUSIVE)
    assert not verdict["reproduction"]["reproduced"]

    replay("-o", "replayed.rekern", status=DIVERGED)
    words = ("rekern", "diff", "ref.rekern", "replayed.rekern", "--json", "--python", NEW)
    assert run(*words, status=DIVERGED)["first_divergence"]["position"] == [0, 0, 5, 0]
