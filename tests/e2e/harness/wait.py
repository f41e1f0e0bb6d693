"""Waiting for conditions. Deadlines are generous: they only decide how soon a failure is reported."""

import os
import time
from typing import Callable, TypeVar

T = TypeVar("T")

DEADLINE = float(os.environ.get("WEIR_TEST_DEADLINE", 60))  # longer under an emulator


def wait_until(
    condition: Callable[[], T | None], what: str | Callable[[], str] = "", timeout: float = DEADLINE
) -> T:
    """Returns the first true value of `condition`. `what` describes it, and is evaluated on failure."""
    __tracebackhide__ = True
    deadline, pause = time.monotonic() + timeout, 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(
                f"waited {timeout:g} s for {what() if callable(what) else what or condition}"
            )
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
