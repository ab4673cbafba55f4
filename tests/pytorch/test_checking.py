"""`rekern check`, `diff` and `bisect` on two free runs of a PyTorch program."""

import os

import numpy
from support import (
    DIVERGED,
    INCONCLUSIVE,
    NEW,
    OLDER,
    OLDEST,
    PLANTING,
    TRAIN,
    WIDEST_VECTORS,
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

OTHER_SETTINGS = ("--threads", 2, "--no-onednn")


def test_drift_is_no_divergence_and_its_start_is_named():
    record(NEW, TRAIN, "conv", "--steps", 3)
    verdict = check(NEW, TRAIN, "conv", "--steps", 3, *OTHER_SETTINGS)
    assert_whole(verdict)
    assert verdict["run"]["drift"] > 0.1
    assert verdict["run"]["first_bit"]["module"] == "features.0"
    # The bias before a batch norm has a true gradient of 0.
    amplifier = verdict["run"]["amplifier"]
    assert (amplifier["name"], amplifier["buffer"]) == ("aten::convolution_backward", "out[2]")
    assert {"name": "oneDNN", "expected": "on", "actual": "off"} in verdict["run"]["environment"]


def test_other_releases_and_optimizers_raise_no_alarm():
    training = (TRAIN, "transformer", "--steps", 2)
    record(NEW, *training)
    assert_whole(check(OLDER, *training, ATEN_CPU_CAPABILITY="default"))
    for verdict in (check(OLDEST, *training), check(NEW, *training, "--adam", "fused")):
        assert_whole(verdict)
        assert verdict["run"]["removed"] > 20


def test_a_small_fault_is_found_under_drift_on_either_side():
    training = (TRAIN, "conv", "--steps", 2)
    record(OLDEST, *training)
    step = named(steps_of(), "aten::native_batch_norm")[3]
    faulty = (OLDEST, PLANTING, f"{step.number}:element", *training, *OTHER_SETTINGS)
    first = check(*faulty, status=DIVERGED)["first_divergence"]
    assert (first["step"], first["module"], first["rerun"]) == (step.number, "features.5", True)
    assert (first["mismatches"], first["referee"]["wrong"]) == (1, "actual")

    pair = ("ref.check.rekern", "ref.rekern", "--python", OLDEST)
    first = run("rekern", "diff", *pair, "--json", status=DIVERGED)["first_divergence"]
    assert (first["step"], first["referee"]["wrong"]) == (step.number, "expected")
    run("rekern", "report", *pair, "-o", "repro.zip")
    assert replay(trace="repro.zip", python=OLDEST, status=None)["reproduction"]


def test_without_pytorch_a_diff_only_doubts():
    record(OLDEST, TRAIN, "conv", "--steps", 2)
    record(OLDEST, TRAIN, "conv", "--steps", 2, *OTHER_SETTINGS, output="other.rekern")
    words = ("rekern", "diff", "ref.rekern", "other.rekern", "--json")
    verdict = run(*words, status=None, REKERN_PYTHON="/bin/false")
    assert verdict["first_divergence"] is None
    assert verdict["pytorch"] is None


VARIED = """
import os, numpy
change = os.environ.get("CHANGE")
x = torch.from_numpy(numpy.load("data.npy"))
y = torch.arange(64.0).sin()
z = y.cos()
if change == "write":
    z.numpy()[3] = 5
x = x.add(y, alpha=2) if change == "alpha" else x.add(y)
x = x.sigmoid() if change == "op" else x.tanh()
x = x * (y if change == "tensor" else z)
torch.zeros(64).fill_(float(os.environ.get("GARBAGE", 1)))
x.div(torch.empty(64) if change == "empty" else torch.ones(64)).sum().item()
"""


def first_with(**variables):
    return check(OLDEST, "script.py", status=DIVERGED, **variables)["first_divergence"]


def test_changes_to_the_program_are_told_from_faults():
    numpy.save("data.npy", numpy.ones(64, numpy.float32))
    record(OLDEST, script(VARIED))
    first = first_with(CHANGE="alpha")
    assert (first["name"], first["kind"]) == ("aten::add", "input")
    assert "alpha is 2, and was 1" in first["error"]
    first = first_with(CHANGE="op")
    assert (where(first), first["kind"]) == (("aten::sigmoid", "script.py:10"), "sequence")
    first = first_with(CHANGE="tensor")
    assert (first["name"], first["kind"], first["buffer"]) == ("aten::mul", "input", "other")
    first = first_with(CHANGE="write")
    assert (first["name"], first["kind"], first["position"]) == ("aten::mul", "input", [3])
    numpy.save("data.npy", numpy.full(64, 2, numpy.float32))
    assert first_with()["file"] == "data.npy"


def test_another_view_of_a_tensor_is_other_data():
    text = """
    import sys
    x = torch.randn(8, 8).softmax(1)
    {"slice": x[4:], "turned": x.t()[:4]}.get(sys.argv[1], x[:4]).exp()
    (x.t() if sys.argv[1] == "whole" else x).log()
    """
    record(OLDEST, script(text), "same")
    for view, name in (("slice", "aten::exp"), ("turned", "aten::exp"), ("whole", "aten::log")):
        for capability in (WIDEST_VECTORS, "default"):
            verdict = check(
                OLDEST, "script.py", view, status=DIVERGED, ATEN_CPU_CAPABILITY=capability
            )
            first = verdict["first_divergence"]
            assert (first["name"], first["kind"]) == (name, "input")


def test_work_that_a_pool_deals_out_otherwise_is_no_divergence():
    text = """
    import sys, threading
    def work(number):
        (torch.full((4,), 2.0) * number).sum()
    for numbers in sys.argv[1:]:
        thread = threading.Thread(target=lambda: [work(int(each)) for each in numbers])
        thread.start()
        thread.join()
    """
    record(OLDEST, script(text), "12", "34")
    assert check(OLDEST, "script.py", "4", "213", status=None)["first_divergence"] is None


def test_a_default_that_is_spelled_out_is_no_change():
    text = """
    import sys
    x = torch.randn(1, 1, 64, 64)
    rounding = x.softmax(3).sum(3, keepdim=True) - 1
    x = x + rounding * 1e5
    scale = float(sys.argv[1]) or None
    torch.nn.functional.scaled_dot_product_attention(x, x, x, scale=scale)
    """
    record(OLDER, script(text), 0)
    assert_whole(check(OLDER, "script.py", 0.125, ATEN_CPU_CAPABILITY="default"))
    verdict = check(OLDER, "script.py", 0.25, status=DIVERGED, ATEN_CPU_CAPABILITY="default")
    assert "scale is 0.25, and was null" in verdict["first_divergence"]["error"]


def test_reading_empty_memory_is_named_and_leaving_it_alone_is_not():
    text = """
    import ctypes, sys
    def garbage():
        memory = torch.empty(4, 4)
        ctypes.memset(memory.data_ptr(), int(sys.argv[1]), 64)
        return memory
    ones = torch.ones(4, 4)
    garbage().copy_(ones).sum()
    torch.addmm(garbage(), ones, ones, beta=0)
    torch.neg(ones, out=garbage())
    garbage().index_fill_(0, torch.tensor([1]), 2)[1].sum()
    torch.ops.aten.rrelu_with_noise(-ones, garbage(), 0.1, 0.3, False)
    torch.ops.aten.rrelu_with_noise(-ones, garbage(), 0.1, 0.3, True)
    garbage().add(ones)
    """
    record(OLDEST, script(text), 66)
    verdict = check(OLDEST, "script.py", 67, status=DIVERGED)
    assert [(c["cause"], c["name"]) for c in verdict["causes"]] == [("uninitialized", "aten::add")]


LOADING = """
import random, sys, numpy

class Data(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return torch.tensor([index, random.random(), numpy.random.rand(), torch.rand(1).item()])

if __name__ == "__main__":
    torch.seed()
    torch.tensor([random.random(), numpy.random.rand(), numpy.random.default_rng().random()]).neg()
    workers = {"num_workers": 2, "multiprocessing_context": sys.argv[1]}
    for batch in torch.utils.data.DataLoader(Data(), 4, True, **workers):
        batch.neg()
"""


def test_seeds_are_handed_back_also_to_loader_workers():
    for context in ("fork", "spawn"):
        record(OLDEST, script(LOADING), context)
        assert [name for name in os.listdir() if name.startswith("ref.")] == ["ref.rekern"]
        assert not named(steps_of(), "aten::rand")
        verdict = check(OLDEST, "script.py", context, options=["-o", "again.rekern"])
        assert verdict["verdict"] == "identical"
        assert not verdict["notes"]
    record(OLDEST, "script.py", "fork", output="free.rekern")
    run("rekern", "diff", "ref.rekern", "free.rekern", "--python", OLDEST, status=DIVERGED)


DRAWING = """
import sys
torch.manual_seed(int(sys.argv[1]))
x = torch.randn(16, 16)[torch.randperm(16)]
if sys.argv[2] == "gpu":
    x = torch.native_dropout(x, 0.25, True)[0]
else:
    x = torch.nn.functional.dropout(x, 0.25)
print("sum", round((x @ x).sum().item(), 2))
"""


def test_other_draws_are_replaced_with_the_recorded_ones():
    for level, first, second in (("full", "gpu", "cpu"), ("summary", "cpu", "gpu")):
        said = record(OLDEST, script(DRAWING), 1, first, options=["--level", level])
        (result,) = (line for line in said.splitlines() if line.startswith("sum"))
        said = run("rekern", "check", "ref.rekern", "--", OLDEST, "script.py", 2, second)
        assert result in said
        assert "got the reference's" in said
    record(OLDEST, "script.py", 2, "cpu", output="free.rekern")
    verdict = run("rekern", "diff", "ref.rekern", "free.rekern", "--json", status=INCONCLUSIVE)
    assert "drew other random numbers" in verdict["gaps"][0]["text"]


def test_summaries_find_a_large_fault_and_pass_drift():
    training = (TRAIN, "transformer", "--steps", 1)
    record(OLDER, *training, options=["--level", "summary"])
    assert os.path.getsize("ref.rekern") < 2_000_000
    assert (
        check(OLDER, *training, status=None, ATEN_CPU_CAPABILITY="avx2")["steps"]["diverged"] == 0
    )
    step = named(steps_of(), "aten::gelu")[1].number
    verdict = check(OLDER, PLANTING, f"{step}:nan", *training, status=DIVERGED)
    assert verdict["first_divergence"]["step"] == step
    assert f"--steps {step}:" in verdict["run"]["next_command"]


RANKS = """
import os
torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(32, 32))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(3):
    x = torch.randn(8, 32)
    limit = 1 if (rank, step) == (1, 1) and "FAULT" in os.environ else 9
    model(x).clamp(max=limit).softmax(1).square().sum().backward()
    optimizer.step()
torch.distributed.destroy_process_group()
"""


def test_a_job_with_two_ranks_is_compared_rank_by_rank():
    launcher = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--monitor-interval=0.1")
    launcher += ("--master-addr=127.0.0.1",)
    job = (OLDER, *launcher, f"--master-port={20000 + os.getpid() % 9999}", script(RANKS))
    record(*job, GLOO_SOCKET_IFNAME="lo")
    assert sorted(n for n in os.listdir() if n.startswith("ref")) == [
        "ref.rank0.rekern",
        "ref.rank1.rekern",
    ]
    assert named(steps_of("ref.rank1.rekern"), "c10d::allreduce_")
    assert_whole(replay())
    assert_whole(check(*job, ATEN_CPU_CAPABILITY="default", GLOO_SOCKET_IFNAME="lo"))
    first = check(*job, status=DIVERGED, FAULT="1", GLOO_SOCKET_IFNAME="lo")["first_divergence"]
    assert (first["rank"], first["iteration"]) == (1, 1)
    assert where(first) == ("aten::clamp", line_of("script.py", "clamp"))


def test_bisect_finds_the_commit_that_changed_a_layer():
    git = ("git", "-C", "library", "-c", "user.name=A", "-c", "user.email=a@example.com")
    run("git", "init", "-q", "library")
    ids = []
    for number in range(4):
        epsilon = 1e-5 if number < 2 else 1e-2
        text = f"\ntorch.layer_norm(torch.randn(8, 8), [8], eps={epsilon}).sum()  # {number}\n"
        script(text, "library/model.py")
        run(*git, "add", ".")
        run(*git, "commit", "-qm", f"Change {number}")
        ids.append(run(*git, "rev-parse", "HEAD").strip())
        if number == 0:
            record(OLDEST, "library/model.py")
    ends = ("--repo", "library", "--work", "work", "--good", ids[0], "--bad", ids[-1])
    result = run(
        "rekern", "bisect", "ref.rekern", *ends, "--json", "--", OLDEST, "model.py", status=None
    )
    assert result["first_bad_commit"] == ids[2]
