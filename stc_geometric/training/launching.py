"""Where and in which precision a run computes."""

import logging
import os
from collections.abc import Sequence

import torch
from lightning_fabric import Fabric
from lightning_fabric.loggers import Logger
from lightning_fabric.plugins.environments import LightningEnvironment

from stc_geometric.inference.devices import resolve_device


def launch(device_name: str, loggers: Sequence[Logger] = (), all_weights_used: bool = True) -> Fabric:
    """Starts Fabric on one device or, under ``torchrun``, joins its other processes for DDP."""
    device = resolve_device(device_name)
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    world = int(os.environ.get("WORLD_SIZE", 1)) if torch.distributed.is_torchelastic_launched() else 1
    local = int(os.environ["LOCAL_WORLD_SIZE"]) if world > 1 else 1
    fabric = Fabric(
        accelerator=device.type,
        strategy="auto" if world == 1 else "ddp" if all_weights_used else "ddp_find_unused_parameters_true",
        devices=[device.index]
        if device.type == "cuda" and device.index is not None and world == 1
        else local,
        num_nodes=world // local,
        plugins=None if world > 1 else [LightningEnvironment()],  # a lone process in a SLURM job stays alone
        loggers=list(loggers),
    )
    fabric.launch()
    return fabric


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """The context of a forward pass. Fabric's own mixed precision would round the coordinates before the model."""
    if precision == "auto":  # on a CPU, the default network gains nothing from bfloat16
        half = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        half = precision.startswith("bf")
    return torch.autocast(device.type, torch.bfloat16, enabled=half)
