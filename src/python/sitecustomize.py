"""Starts rekern's recording in each Python of a recorded job.

Every Python on the machine may come to read this, so it uses no new syntax.
"""

import os
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))


def start_recording():
    # type: () -> None
    if FOLDER not in sys.path:
        sys.path.append(FOLDER)
    from rekern import _startup

    _startup.watch_imports()


def run_the_hidden_one():
    # type: () -> None
    """This file hides any other sitecustomize, such as Debian's."""
    path = sys.path[:]
    own = sys.modules.pop("sitecustomize")
    sys.path[:] = [entry for entry in path if os.path.abspath(entry) != FOLDER]
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", own)
        sys.path.insert(0, FOLDER)


if sys.version_info >= (3, 8):  # noqa: UP036
    try:
        start_recording()
    except Exception as error:
        sys.stderr.write("rekern: " + sys.executable + " cannot record ops: " + str(error) + "\n")
if __name__ == "sitecustomize":
    run_the_hidden_one()
