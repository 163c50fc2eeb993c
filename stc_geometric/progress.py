"""Progress on stderr: a bar on a terminal, occasional lines in a log."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_INTERVAL = 20.0  # seconds between lines when stderr is no terminal

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
logger = logging.getLogger("stc_geometric")


@contextmanager
def progress_bar(
    description: str, total: int, done: int = 0, show: bool = True
) -> Iterator[Callable[[], None]]:
    """Shows the count and the time remaining. Yields the function to call after each step."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    hidden = not (show and console.is_terminal)
    bar = Progress(
        *columns,
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=hidden,
        redirect_stdout=False,
    )
    task = bar.add_task(description, total=total, completed=done)
    start = last_line = time.monotonic()
    count = done

    def advance() -> None:
        nonlocal count, start, last_line
        count += 1
        bar.advance(task)
        now = time.monotonic()
        if count == done + 1:  # the first step may have compiled the kernels, and says nothing of the others
            start = last_line = now
        if show and hidden and count > done + 1 and now - last_line > LOG_INTERVAL:
            remaining = timedelta(seconds=round((now - start) / (count - done - 1) * (total - count)))
            console.print(f"{description}: {count}/{total}, {remaining} remaining")
            last_line = now

    if hidden:
        yield advance
    else:
        with bar:
            yield advance


def track[T](items: Iterable[T], description: str, total: int, show: bool = True) -> Iterator[T]:
    """Yields ``items`` under a :func:`progress_bar`."""
    with progress_bar(description, total, show=show) as advance:
        for item in items:
            yield item
            advance()
