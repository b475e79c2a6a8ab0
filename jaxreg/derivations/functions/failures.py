"""Runs a user's code repeatably, and says where and how it failed."""

import dis
import random
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType

import numpy as np

_PRODUCTS = {"dot", "matmul", "mm"}
_RANDOM_STATE = threading.RLock()  # seeds and warning filters belong to the whole process


class Raised(Exception):
    """The user's code raised an error at `line`.

    `in_product` says that the shapes in a matrix product did not fit. `own_fault` says that the error
    cannot come from a missing package or a library's version.
    """

    def __init__(self, reason: str, line: int | None, in_product: bool = False, own_fault: bool = False):
        super().__init__(reason)
        self.line, self.in_product, self.own_fault = line, in_product, own_fault
        self.out_of_range = False

    @property
    def fault_on_any_data(self) -> bool:
        """An index out of range may only mean that the author's own data is larger."""
        return self.own_fault and not self.out_of_range

    @classmethod
    def of(cls, error: BaseException, filename: str | None) -> Raised:
        entries = []
        entry = error.__traceback__
        while entry:
            entries.append(entry)
            entry = entry.tb_next
        own = [entry for entry in entries if entry.tb_frame.f_code.co_filename == filename]
        reason = traceback.format_exception_only(error)[-1].strip().partition("\n")[0][:300]
        if not own:
            return cls(f"raises {reason}", None)
        shapes = isinstance(error, ValueError | TypeError)
        operator = _operator(own[-1])
        named = operator is None and not _PRODUCTS.isdisjoint(_names_on_line(own[-1]))
        in_product = shapes and (operator == "@" or named or entries[-1].tb_frame.f_code.co_name == "__mul__")
        in_own_code = own[-1] is entries[-1]
        own_fault = (isinstance(error, ValueError) and (in_product or operator is not None)) or (
            in_own_code and isinstance(error, IndexError | ZeroDivisionError | UnboundLocalError)
        )
        raised = cls(f"raises {reason}", own[-1].tb_lineno, in_product, own_fault)
        raised.out_of_range = isinstance(error, IndexError)
        return raised


def _operator(entry: TracebackType) -> str | None:
    """The arithmetic operator at which the frame stopped, if it stopped at one."""
    instructions = dis.get_instructions(entry.tb_frame.f_code)
    current = next((each for each in instructions if each.offset == entry.tb_lasti), None)
    arithmetic = current is not None and current.opname == "BINARY_OP" and current.argrepr != "[]"
    return current.argrepr if current and arithmetic else None


def _names_on_line(entry: TracebackType) -> list[str]:
    instructions = dis.get_instructions(entry.tb_frame.f_code)
    return [
        str(each.argval)
        for each in instructions
        if each.positions and each.positions.lineno == entry.tb_lineno
    ]


@contextmanager
def running(filename: str | None, seed: int = 0) -> Iterator[None]:
    """Warnings are dropped, a random start is the same on every call, and any error becomes `Raised`."""
    with _RANDOM_STATE:
        states = np.random.get_state(), random.getstate()
        np.random.seed(seed)
        random.seed(seed)
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                yield
        except Raised:
            raise
        except (Exception, SystemExit) as error:
            raise Raised.of(error, filename) from error
        finally:
            np.random.set_state(states[0])
            random.setstate(states[1])
