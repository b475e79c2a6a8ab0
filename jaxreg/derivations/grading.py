"""Judges submissions: their code in worker processes, side by side, and their notes in this one."""

import os
import queue
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxreg.derivations.code.python.cells import code_cells, is_regression_code
from jaxreg.derivations.code.sandbox.job import DEFAULT_SECONDS, Job
from jaxreg.derivations.code.sandbox.neighbours import CODE_SUFFIXES, Neighbours
from jaxreg.derivations.code.sandbox.pool import Worker
from jaxreg.derivations.submissions import Submission, files_of
from jaxreg.derivations.verification import Check, Verification
from jaxreg.errors import InputError
from jaxreg.progress import progress
lazy from jaxreg.core.devices import resolve_devices
lazy from jaxreg.derivations.formulas.note import verify_note  # checking code alone needs no parser

type Verdicts = tuple[Sequence[Check], Sequence[str]]  # the checks, and what was not checked

_MOST_WORKERS = 8
_NO_OCTAVE = (
    "it needs GNU Octave, with octave-cli on the PATH. "
    "Install it with `apt install octave` or `brew install octave`, or from octave.org"
)


@dataclass(frozen=True)
class Settings:
    """The arguments of `verify` that apply to every file."""

    scale: str | None = None
    run: bool = True
    timeout: float = DEFAULT_SECONDS
    encoding: str | None = None
    device: str | None = None
    function: str | None = None
    kind: str | None = None
    cost: Callable[..., Any] | None = None

    @property
    def lone(self) -> bool:
        return bool(self.function or self.kind or self.cost)


def grade(submissions: Sequence[Submission], settings: Settings, strict: bool) -> list[Verification]:
    """With `strict`, a file that cannot be read is an error. Otherwise it is `unread`, and the rest go on."""
    with ExitStack() as stack:
        send = stack.enter_context(_workers())
        started = [_Grading(submission, settings, strict, send, stack) for submission in submissions]
        results = []
        with progress("Verifying", len(started)) as report:
            for grading in started:
                results.append(grading.result())
                report(len(results))
        return results


@contextmanager
def _workers() -> Iterator[Callable[[Job], Future[Verdicts]]]:
    cores = os.process_cpu_count() or 1
    workers = [Worker() for _ in range(min(cores, _MOST_WORKERS))]
    idle: queue.LifoQueue[Worker] = queue.LifoQueue()
    for worker in workers:
        idle.put(worker)

    def judge(job: Job) -> Verdicts:
        worker = idle.get()
        try:
            return worker.judge(job)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(len(workers))
    try:
        yield lambda job: threads.submit(judge, job)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.close()
        threads.shutdown()


class _Grading:
    """One submission. Its code is sent off at once, and its notes are read when the result is asked for."""

    def __init__(
        self,
        submission: Submission,
        settings: Settings,
        strict: bool,
        send: Callable[[Job], Future[Verdicts]],
        stack: ExitStack,
    ) -> None:
        self.submission, self.settings, self.strict, self.send = submission, settings, strict, send
        self.device, self.root = "cpu", None
        self.parts: list[tuple[Path, Callable[[], Verdicts]]] = []
        try:
            self.root, files = files_of(submission, stack)
        except (InputError, OSError) as error:
            self._add_failure(submission.path, error)
            return
        for path in files:
            suffix = path.suffix.lower()
            if suffix not in (".py", ".m") and not settings.lone:
                self.parts.append((path, lambda path=path: self._read_note(path)))  # type: ignore[misc]
            try:
                if suffix in CODE_SUFFIXES:
                    self.parts.append((path, self._start_code(path)))
            except (InputError, OSError) as error:
                self._add_failure(path, error)

    def _add_failure(self, path: Path, error: Exception) -> None:
        if self.strict:
            raise error
        self.parts.append((path, lambda: _unread(path, str(error))))

    def _read_note(self, path: Path) -> Verdicts:
        devices = resolve_devices(self.settings.device)
        self.device = devices.name
        with devices.use_float64():
            return verify_note(path, self.settings.encoding, self.settings.scale)

    def _start_code(self, path: Path) -> Callable[[], Verdicts]:
        settings = self.settings
        if not path.is_file():
            raise InputError(f"There is no file named {path}.")
        if path.suffix.lower() == ".ipynb":
            cells, language = code_cells(path, settings.encoding)
            code = "\n".join(text for _, text in cells)
            if not code.strip():
                return lambda: ([], [])
            if not (settings.run and language.startswith("python")):
                reason = (
                    f"its code cells are in {language}" if settings.run else "its code cells were not run"
                )
                return lambda: _unread(path, reason) if is_regression_code(code) else ([], [reason])
        if not settings.run:
            return lambda: _unread(path, "it was not run")
        if path.suffix.lower() == ".m" and shutil.which("octave-cli") is None:
            return lambda: _unread(path, _NO_OCTAVE)
        neighbours = Neighbours(path.resolve().parent, self.submission.alone or self.root is not None)
        options = {
            name: getattr(settings, name) for name in ("scale", "encoding", "function", "kind", "cost")
        }
        return self.send(Job(path.absolute(), neighbours, settings.timeout, **options)).result

    def result(self) -> Verification:
        checks: list[Check] = []
        not_checked: list[str] = []
        for path, part in self.parts:
            try:
                found, passed_over = part()
            except Exception as error:  # one bad submission never stops the others
                if self.strict:
                    raise
                found, passed_over = _unread(path, str(error))
            name = path.relative_to(self.root).as_posix() if self.root else None
            checks += [replace(check, file=name) for check in found]
            not_checked += [f"{name}: {entry}" if name else entry for entry in passed_over]
            if name and not found and not passed_over:
                not_checked.append(f"{name}: nothing to check was found")
        checks = sorted(dict.fromkeys(checks), key=lambda check: (check.file or "", check.cell or 0))
        path = self.submission.path
        return Verification(
            tuple(checks), self.device, not_checked=tuple(dict.fromkeys(not_checked)), path=str(path)
        )


def _unread(path: Path, reason: str) -> Verdicts:
    return [
        Check("unread", f"{path.name} was not judged: {reason}", path.name, reading="a file", source="code")
    ], []
