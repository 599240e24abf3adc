"""Letting a run delete its temporary files when a signal tells it to stop.

Python handles signals in the main thread alone, so in any other thread these blocks do nothing.
"""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_STOPPING = ("SIGTERM", "SIGHUP", "SIGQUIT")
_GRACE_SECONDS = 5
_received: list[int] = []


class Stopped(SystemExit):
    """A signal has told this process to stop."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.signal = number


def raise_if_stopped() -> None:
    if _received:
        raise Stopped(_received[0])


def _stop(number: int, _frame: FrameType | None) -> None:
    if not _received:  # A second signal must not cut short the cleaning that the first began.
        _received.append(number)
        raise_if_stopped()


def _signals(*names: str) -> list[signal.Signals]:
    in_main_thread = threading.current_thread() is threading.main_thread()
    return [signal.Signals[name] for name in names] if in_main_thread else []


@contextmanager
def _handled(
    numbers: list[signal.Signals], handler: Callable[[int, FrameType | None], None]
) -> Iterator[None]:
    with ExitStack() as restoring:
        for number in numbers:
            restoring.callback(signal.signal, number, signal.getsignal(number))
            signal.signal(number, handler)
        yield


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """A signal that would end the process at once first unwinds this block, and then ends it.

    A signal that is ignored, as under `nohup`, or that the caller handles, is left as it is.
    """
    fatal = [each for each in _signals(*_STOPPING) if signal.getsignal(each) == signal.SIG_DFL]
    try:
        with _handled(fatal, _stop):
            yield
    finally:
        if _received and _received[0] in fatal:
            number = _received.pop()
            if number != signal.SIGQUIT:  # SIGQUIT would dump core, with participants' data in it.
                signal.raise_signal(number)
            raise Stopped(number)  # The signal does not end a container's first process.


def end_soon(number: int) -> None:
    """With the cleaning done, give a `stopping_cleanly` block only a few more seconds to unwind."""
    if any(signal.getsignal(each) is _stop for each in _signals(*_STOPPING)):
        timer = threading.Timer(_GRACE_SECONDS, os._exit, [128 + number])
        timer.daemon = True
        timer.start()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and the stopping signals until a block that must finish has done so."""
    held: list[int] = []
    handled = [each for each in _signals("SIGINT", *_STOPPING) if callable(signal.getsignal(each))]
    try:
        with _handled(handled, lambda number, _: held.append(number)):
            yield
    finally:
        for number in held:
            signal.raise_signal(number)
