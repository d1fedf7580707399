from types import SimpleNamespace

import pytest
import torch

from guard1.training import cores


@pytest.mark.parametrize(("free_cores", "expected"), [(4, [4] * 4), (2.5, [4, 2, 2, 4]), (0.5, [4, 1, 1, 4])])
def test_torch_keeps_to_the_cores_that_it_gets_and_tries_them_all_again(monkeypatch, free_cores, expected):
    machine = {"wall_s": 0, "cpu_s": 0, "threads": 4}
    monkeypatch.setattr(
        cores, "time", SimpleNamespace(monotonic=lambda: machine["wall_s"], process_time=lambda: machine["cpu_s"])
    )
    monkeypatch.setattr(torch, "get_num_threads", lambda: machine["threads"])
    monkeypatch.setattr(torch, "set_num_threads", lambda threads: machine.update(threads=threads))
    used = []
    for _ in cores.on_free_cores(range(4)):
        used.append(machine["threads"])
        machine["wall_s"] += 30
        machine["cpu_s"] += 30 * min(free_cores, machine["threads"])
    assert (used, machine["threads"]) == (expected, 4)
