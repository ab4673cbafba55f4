"""Makes a wheel that holds a whole installation of rekern. `./dev install` builds that."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent


class BuildWithPrograms(build_py):  # type: ignore[misc]
    def run(self) -> None:
        super().run()
        prefix = Path(self.build_lib, "rekern", "_prefix").resolve()
        if subprocess.call(["bash", str(ROOT / "dev"), "install", str(prefix)]):
            raise SystemExit("rekern could not be built. The lines above say why")


class WheelForAnyPython(bdist_wheel):  # type: ignore[misc]
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


class WithPrograms(Distribution):  # type: ignore[misc]
    def has_ext_modules(self) -> bool:
        return True


with tempfile.TemporaryDirectory() as scratch:
    setup(
        version=re.findall(r"AC_INIT\(\[rekern\], \[(.*)\]", (ROOT / "configure.ac").read_text())[
            0
        ],
        distclass=WithPrograms,
        cmdclass={"build_py": BuildWithPrograms, "bdist_wheel": WheelForAnyPython},
        options={
            "build": {"build_base": os.path.join(scratch, "build")},
            "egg_info": {"egg_base": scratch},
        },
    )
