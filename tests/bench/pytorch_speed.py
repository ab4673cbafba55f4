"""What recording a training step costs, beside two ways of doing it in PyTorch alone.

All are timed in turn in one process with one thread, by its CPU time. It fails on a missed target.
"""

import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import rekern
import torch
from torch.utils._debug_mode import DebugMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "fixtures/pytorch"))
import train  # noqa: E402

ROUNDS = 15
STEPS = 8
TARGETS = (("full", "torch.save", 0.6), ("summary", "DebugMode", 0.7))


class EmptyMode(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return function(*args, **(kwargs or {}))


class SavingMode(TorchDispatchMode):
    """Saves the inputs and outputs of each op that is no view, into one file."""

    def __init__(self, file):
        super().__init__()
        self.file = file

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if not function.is_view:
            leaves = tree_leaves((args, kwargs, result))
            torch.save([each for each in leaves if isinstance(each, torch.Tensor)], self.file)
        return result


@contextlib.contextmanager
def saving(path):
    with open(path, "wb") as file, SavingMode(file):
        yield


@contextlib.contextmanager
def debug_mode(path):
    with DebugMode(), DebugMode.log_tensor_hashes(hash_fn="hash_tensor", hash_inputs=True):
        yield


WAYS = {
    "plain": lambda path: contextlib.nullcontext(),
    "empty mode": lambda path: EmptyMode(),
    "torch.save": saving,
    "DebugMode": debug_mode,
    "full": rekern.record,
    "summary": lambda path: rekern.record(path, "summary"),
}


def seconds_of(way, training, batches, path):
    start = time.process_time()
    with WAYS[way](path):
        for batch in batches:
            training.step(*batch)
    seconds = time.process_time() - start
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)
    return seconds


def measure(model, path):
    """For each way, its time in each round but the first."""
    training = train.Training(train.parse_options([model, "--steps", str(STEPS)]))
    batches = list(training.batches)
    rounds = [
        {way: seconds_of(way, training, batches, path) for way in WAYS} for _ in range(ROUNDS + 1)
    ]
    return rounds[1:]


def ratio(rounds, way, base):
    return statistics.median(times[way] / times[base] for times in rounds)


def main():
    missed = False
    for model in ("conv", "transformer"):
        with tempfile.TemporaryDirectory() as folder:
            rounds = measure(model, os.path.join(folder, "trace"))
        plain = statistics.median(times["plain"] for times in rounds) / STEPS
        costs = ", ".join(f"{way} {ratio(rounds, way, 'plain'):.2f}" for way in list(WAYS)[1:])
        print(f"{model}: a plain step takes {1000 * plain:.1f} ms. Times that: {costs}")
        for way, rival, target in TARGETS:
            found = ratio(rounds, way, rival)
            print(f"  {way} takes {found:.2f} of the time of {rival} (target {target})")
            missed |= found > target
    return missed


if __name__ == "__main__":
    sys.exit(main())
