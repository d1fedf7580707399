"""Training on a machine that has other work too."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import torch

T = TypeVar("T")

_WATCH_S = 1.0
_TRY_ALL_AFTER_S = 60.0
# Threads that got less than this share of their cores are waiting for each other.
_FAIR_SHARE = 0.8


def on_free_cores(steps: Iterable[T]) -> Iterator[T]:
    """Keeps torch to the cores that it really gets during these steps.

    Its threads spin while they wait for each other, so one that has lost its core can slow them all twentyfold.
    """
    most = torch.get_num_threads()
    wall_s, cpu_s = time.monotonic(), time.process_time()
    reduced_s = wall_s
    try:
        for step in steps:
            yield step
            if (now_s := time.monotonic()) - wall_s >= _WATCH_S:
                cores, threads = (time.process_time() - cpu_s) / (now_s - wall_s), torch.get_num_threads()
                if threads > 1 and cores < _FAIR_SHARE * threads:
                    torch.set_num_threads(max(int(cores), 1))
                    reduced_s = now_s
                elif threads < most and now_s - reduced_s >= _TRY_ALL_AFTER_S:
                    torch.set_num_threads(most)
                wall_s, cpu_s = now_s, time.process_time()
    finally:
        torch.set_num_threads(most)
