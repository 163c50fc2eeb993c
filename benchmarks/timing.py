"""Timing on a shared machine: candidates take turns, so that a change of load meets them all."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import torch


def interleave(
    candidates: Mapping[str, Callable[[], object]],
    seconds: float = 5.0,
    rounds: int = 3,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Returns each candidate's median seconds per call.

    After one untimed call each, they run in turn for at least ``rounds`` rounds and ``seconds`` seconds.
    """
    for candidate in candidates.values():
        candidate()
    times: dict[str, list[float]] = {name: [] for name in candidates}
    deadline = time.perf_counter() + seconds
    while rounds > 0 or time.perf_counter() < deadline:
        rounds -= 1
        for name, candidate in candidates.items():
            start = clock()
            candidate()
            times[name].append(clock() - start)
    return {name: statistics.median(values) for name, values in times.items()}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, each row as soon as it is known."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def parse(
    parser: argparse.ArgumentParser, seconds: float
) -> tuple[argparse.Namespace, Callable[..., dict[str, float]]]:
    """Adds the timing options to a command line. Returns its values, and :func:`interleave` set by them."""
    parser.add_argument("--seconds", type=float, default=seconds, help="the least time spent on each row")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine: one thread, CPU time")
    options = parser.parse_args()
    if options.cpu_time:
        torch.set_num_threads(1)
    torch.manual_seed(0)
    clock = time.process_time if options.cpu_time else time.perf_counter
    return options, partial(interleave, seconds=options.seconds, clock=clock)
