"""Where a network runs."""

import os
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch
from filelock import BaseFileLock, FileLock, Timeout

from cotrial.errors import CotrialError
from cotrial.model_eval.catalog import GPU_SCALE

_WEIGHT_SHARES = 0.5, 0.85  # Of free memory: on the card that also holds the batch, and on others.
_ALWAYS_THERE = 2 * 2**30  # Bytes of main memory.
_claims: list[BaseFileLock] = []


def find_device(name: str | None) -> torch.device:
    """The named device, or the first of CUDA, MPS and the CPU that is here."""
    available = {
        "cuda": torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    name = name or next(kind for kind, count in available.items() if count)
    kind, _, index = name.partition(":")
    if (index or "0") not in map(str, range(available.get(kind, 0))):
        usable = ", ".join(kind for kind, count in available.items() if count)
        raise CotrialError(f"There is no device '{name}' here. Choose from: {usable}.")
    return torch.device(name)


@cache
def claimed_gpu() -> str:
    """A GPU that no other worker on this host has, or a shared one if there are too few."""
    count = torch.cuda.device_count()
    for index in range(count):
        card = torch.cuda.get_device_properties(index).uuid
        lock = FileLock(Path(tempfile.gettempdir(), f"cotrial-{card}.lock"), thread_local=False)
        try:
            lock.acquire(blocking=False)
        except (Timeout, PermissionError):
            continue
        _claims.append(lock)  # Held until the process ends, however it ends.
        return f"cuda:{index}"
    return f"cuda:{os.getpid() % count}"


def work_scale(device: torch.device) -> int:
    return GPU_SCALE if device.type == "cuda" else 1


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return int(torch.cuda.mem_get_info(device)[0])
    return psutil.virtual_memory().available


def room_to_spare(device: torch.device, needed_anyway: int) -> dict[int | str, int]:
    """Memory for a short task, as accelerate's `max_memory`: half of what is free, at most.

    A job on a cluster sees all of its host's memory, and is killed for using more than its share.
    So beyond a few gigabytes, only those bytes are taken that are `needed_anyway` on the device.
    """
    spare = psutil.virtual_memory().available // 2
    if device.type == "cuda":
        return {device.index or 0: free_bytes(device) // 2, "cpu": min(spare, _ALWAYS_THERE)}
    return {device.type: min(spare, max(needed_anyway, _ALWAYS_THERE))}


def spread(network: Any, device: torch.device) -> Any:
    """Lay a network over all the cards, or over a named one, with the rest in main memory."""
    from accelerate import dispatch_model, infer_auto_device_map

    cards = range(torch.cuda.device_count()) if device.index is None else [device.index]
    room: dict[int | str, int | str] = {
        card: int(free_bytes(torch.device("cuda", card)) * _WEIGHT_SHARES[card != cards[0]])
        for card in cards
    }
    room["cpu"] = psutil.virtual_memory().total
    whole = list(network._no_split_modules or ())
    return dispatch_model(network, infer_auto_device_map(network, room, whole))
