"""The process that judges files. It loads the libraries once, and forks a fresh copy of itself for each.

Jobs arrive pickled on standard input. Messages leave as lines of JSON, so nothing that comes back is run.
"""

import gc
import json
import os
import pickle
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

import jax

from jaxreg.derivations.code.lone_functions import check_lone_functions
from jaxreg.derivations.code.octave.program import OctaveProgram
from jaxreg.derivations.code.outline import Position
from jaxreg.derivations.code.python.program import PythonProgram
from jaxreg.derivations.code.review import Review
from jaxreg.derivations.code.sandbox.guards import limit_resources, refuse_side_effects
from jaxreg.derivations.code.sandbox.job import Job
from jaxreg.derivations.judge.problem import required_problem
from jaxreg.derivations.verification import Check
from jaxreg.errors import InputError

type Send = Callable[..., None]

_HEAVY = r"(?:import|from) +(pandas|torch|scipy(?:\.\w+)?|sklearn(?:\.\w+)?)\b"
_FORKS = sys.platform == "linux"  # elsewhere it is unsafe or absent, and each job gets a new worker


def serve() -> None:
    jobs, messages = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nothing, descriptor)

    def send(**message: Any) -> None:
        messages.write(json.dumps(message) + "\n")

    while jobs.peek(1):
        job, scratch = pickle.load(jobs)
        _preload(job)
        gc.freeze()
        child = os.fork() if _FORKS else 0
        if child == 0:
            jobs.close()
            try:
                _work(job, scratch, send)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        send(ended=True)


def _preload(job: Job) -> None:
    """Loads the slow libraries that the file imports, so that later files find them loaded."""
    for name in set(re.findall(_HEAVY, job.path.read_text("latin-1"))):
        with suppress(Exception):
            import_module(name)


def _work(job: Job, scratch: Path, send: Send) -> None:
    if _FORKS:
        os.setsid()
    send(started=os.getpid())
    os.chdir(scratch)
    tempfile.tempdir = os.environ["HOME"] = os.environ["TMPDIR"] = str(scratch)
    try:
        with jax.enable_x64(True):
            checks, not_checked = _judge(job, scratch, lambda position: send(at=position))
        send(checks=[asdict(check) for check in checks], not_checked=not_checked)
    except InputError as error:
        send(error=str(error))
    except Exception as error:
        send(failed=f"{type(error).__name__}: {error}"[:300])
        raise


def _judge(
    job: Job, scratch: Path, announce: Callable[[Position | None], None]
) -> tuple[list[Check], list[str]]:
    path = Path(shutil.copyfile(job.path, scratch / job.path.name))
    required = required_problem(job.scale)
    jax.devices()  # its threads start before the memory is limited
    limit_resources()
    if path.suffix.lower() == ".m":
        with ExitStack() as stack:
            return Review(OctaveProgram(path, job, announce, stack), required).verdicts()
    program = PythonProgram(path, job, announce)
    if job.neighbours.own:
        sys.path.insert(0, str(job.neighbours.folder))
    refuse_side_effects(scratch)
    if job.function or job.kind or job.cost:
        return check_lone_functions(program, job, required), []
    return Review(program, required).verdicts()


if __name__ == "__main__":
    serve()
