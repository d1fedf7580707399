"""The detectors' training loop, which can be stopped and resumed."""

import time
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, NamedTuple

import torch
from tqdm import tqdm

from guard1.errors import InputError
from guard1.files import replacing
from guard1.recognition.detector import Anchors, slots
from guard1.training.convnet_fit import best_device, fast_arithmetic, orthogonal_step
from guard1.training.cores import on_free_cores
from guard1.training.data.dataset import note
from guard1.training.detector.loss import yolo_loss
from guard1.training.detector.networks import Yolo
from guard1.training.detector.scenes import Scenes

_ORTHOGONAL_RATE = 0.025
# For biases, batch normalisation and the heads.
_ADAM_RATE = 6e-3
_WARM_UP_SHARE = 0.05
_SAVE_EVERY_S = 60


class Checkpoint(NamedTuple):
    path: Path
    # Stands for the data and every setting, since a checkpoint is of use only to the very same run.
    run: str


def fit_detector(net: Yolo, anchors: Anchors, scenes: Scenes, steps: int, checkpoint: Checkpoint | None) -> Yolo:
    """Train `net` in place, on a GPU if there is one, and return it on the CPU."""
    device = best_device()
    net.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    places = torch.as_tensor(slots(anchors, scenes.size_px, scenes.size_px), device=device)
    normalised = [layer for layer in net.modules() if isinstance(layer, torch.nn.Conv2d) and layer.bias is None]
    momenta = {layer.get_parameter("weight"): torch.zeros_like(layer.weight) for layer in normalised}
    optimiser = torch.optim.AdamW([each for each in net.parameters() if each not in momenta], foreach=True)

    done = 0
    if checkpoint and (saved := _load(checkpoint, device)):
        done = saved["done"]
        net.load_state_dict(saved["net"])
        optimiser.load_state_dict(saved["optimiser"])
        momenta = dict(zip(momenta, saved["momenta"], strict=True))
        note(f"Resuming from {checkpoint.path}, after {done} of {steps} batches.")

    saved_s = time.monotonic()
    with tqdm(range(done, steps), "Training the detector", steps, unit="batch", disable=None, initial=done) as progress:
        for step in on_free_cores(progress):
            inputs, marks = scenes.batch(step)
            with fast_arithmetic(device):
                raw = net(inputs)
            loss = yolo_loss(raw.float(), places, marks)
            net.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            pace = min((step + 1) / (_WARM_UP_SHARE * steps), 1 - step / steps)
            optimiser.param_groups[0]["lr"] = _ADAM_RATE * pace
            optimiser.step()
            orthogonal_step(momenta, _ORTHOGONAL_RATE * pace)
            if step % 50 == 0 and not progress.disable:
                progress.set_postfix(loss=f"{loss.item():.3f}")
            if checkpoint and time.monotonic() - saved_s >= _SAVE_EVERY_S:
                state = {"net": net.state_dict(), "optimiser": optimiser.state_dict(), "momenta": [*momenta.values()]}
                with replacing(checkpoint.path) as partial:
                    torch.save({"run": checkpoint.run, "done": step + 1, **state}, partial)
                saved_s = time.monotonic()
    return net.cpu().eval()


def _load(checkpoint: Checkpoint, device: torch.device) -> dict[str, Any] | None:
    if not checkpoint.path.exists():
        return None
    try:
        saved: dict[str, Any] = torch.load(checkpoint.path, device, weights_only=True)
        run = saved["run"]
    except (RuntimeError, UnpicklingError, EOFError, OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{checkpoint.path} is damaged. Delete it to train from the start.") from error
    if run != checkpoint.run:
        raise InputError(
            f"{checkpoint.path} is from an unfinished run with other data or options. "
            "Repeat that command to finish it, or delete the file."
        )
    return saved
