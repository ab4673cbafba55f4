"""How often rekern raises a false alarm on PyTorch programs, and how often it misses a fault.

    pytorch_accuracy.py [alarms] [faults] [checks]

It fails on any false alarm, and when under 99% of the faults in float32 are found.
"""

import collections
import json
import os
import random
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "pytorch"))
from support import (  # noqa: E402
    FIXTURES,
    NEW,
    PLANTING,
    SOURCE,
    TRAIN,
    WIDEST_VECTORS,
    check,
    record,
    replay,
)

# There is no torchvision for the newest release yet, and timm needs that.
WITH_MODELS, OLDER = (SOURCE / f"build/models-{each}/bin/python" for each in ("2.10.0", "2.4.0"))
PROGRAMS = {
    "conv": (TRAIN, "conv", "--steps", 20),
    "transformer": (TRAIN, "transformer", "--steps", 20),
    "resnet18": (FIXTURES / "pretrained.py", "resnet18"),
    "distilgpt2": (FIXTURES / "pretrained.py", "distilgpt2"),
}
KINDS = ("element", "scale", "tf32", "nan", "row")
CHECKS_OF_A_KIND = 5
LEAST_RATE = 0.99

Setting = collections.namedtuple("Setting", "python capability threads has_onednn")
SETTINGS = {
    "AVX2": Setting(NEW, "avx2", 1, True),
    "no vectors": Setting(NEW, "default", 1, True),
    "2 threads": Setting(NEW, WIDEST_VECTORS, 2, True),
    "no oneDNN": Setting(NEW, WIDEST_VECTORS, 1, False),
    "2.4.0": Setting(OLDER, WIDEST_VECTORS, 1, True),
    "all of those": Setting(OLDER, "default", 2, False),
}
FAULTS_SETTING = Setting(NEW, "default", 2, False)


def replay_under(setting):
    onednn = "onednn=on" if setting.has_onednn else "onednn=off"
    options = ("--setting", f"threads={setting.threads}", "--setting", onednn)
    return replay(
        *options, python=setting.python, status=None, ATEN_CPU_CAPABILITY=setting.capability
    )


def check_under(setting, *program):
    options = ["--threads", setting.threads] + ["--no-onednn"] * (not setting.has_onednn)
    return check(
        setting.python, *program, *options, status=None, ATEN_CPU_CAPABILITY=setting.capability
    )


def count_alarms():
    totals = collections.Counter()
    for name, program in PROGRAMS.items():
        python = NEW if program[0] == TRAIN else WITH_MODELS
        record(python, *program)
        for label, setting in SETTINGS.items():
            setting = setting if setting.python == OLDER else setting._replace(python=python)
            for verb, verdict in (
                ("replay", replay_under(setting)),
                ("check", check_under(setting, *program)),
            ):
                steps, alarms = verdict["steps"], verdict["divergences"] + verdict["gaps"]
                print(
                    f"{name}, {label}, {verb}: {verdict['verdict']}",
                    *alarms,
                    sep="\n  ",
                    flush=True,
                )
                totals.update(runs=1, alarms=len(alarms), unstable=len(verdict["unstable"]))
                totals.update(steps=steps["compared"], inexact=steps["inexact"])
    print("In all:", dict(totals))
    return totals["alarms"] == 0


def planted():
    return json.loads(Path("planted.json").read_text())


def count_found(kind, dtype):
    """Every op has a fault of its own here, since a replay tries each alone."""
    faults, found = collections.Counter(), collections.Counter()
    for model in ("conv", "transformer"):
        program = (TRAIN, model, "--steps", 3, "--seed", 7, "--dtype", dtype)
        record(NEW, PLANTING, kind, *program, PLANT_IN=dtype)
        faults.update(fault["name"] for fault in planted())
        for each in replay_under(FAULTS_SETTING)["divergences"]:
            found[each["name"]] += each["count"]
    assert not found - faults, f"no fault was planted in {found - faults}"
    missed = dict((faults - found).most_common(5))
    print(
        f"{dtype}, {kind}: {found.total()} of {faults.total()}; most missed: {missed}", flush=True
    )
    return found.total(), faults.total()


def count_faults():
    for dtype in ("bfloat16", "float16"):
        for kind in KINDS[:2] + KINDS[3:]:
            count_found(kind, dtype)
    found, faults = map(sum, zip(*(count_found(kind, "float32") for kind in KINDS)))
    print(f"replay finds {found} of {faults} in float32: {found / faults:.2%}")
    return found >= LEAST_RATE * faults


def count_checks():
    """One fault a run, at a step that is chosen at random, on top of drift."""
    found = faults = 0
    for model in ("conv", "transformer"):
        program = (TRAIN, model, "--steps", 3, "--seed", 7)
        record(NEW, *program)
        for kind in KINDS:
            check_under(FAULTS_SETTING, PLANTING, kind, *program)
            for fault in random.Random(0).sample(planted(), min(CHECKS_OF_A_KIND, len(planted()))):
                verdict = check_under(FAULTS_SETTING, PLANTING, f"{fault['step']}:{kind}", *program)
                is_found = (verdict["first_divergence"] or {}).get("run_step") == fault["step"]
                faults += bool(planted())
                found += is_found
                if planted() and not is_found:
                    print(f"{model}, {kind}: missed {fault}; the verdict is {verdict['verdict']}")
    print(f"check finds {found} of {faults} in float32")
    return found >= LEAST_RATE * faults


def main():
    parts = {"alarms": count_alarms, "faults": count_faults, "checks": count_checks}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        return not all([parts[name]() for name in sys.argv[1:] or parts])


if __name__ == "__main__":
    sys.exit(main())
