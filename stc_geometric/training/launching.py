"""Where and in which precision a run computes."""

import logging
import os

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import LightningEnvironment

from stc_geometric.inference.devices import resolve_device


def launch(device_name: str, precision: str) -> Fabric:
    """Starts Fabric on one device or, under ``torchrun``, joins its other processes for DDP."""
    device = resolve_device(device_name)
    if precision == "auto":  # on a CPU, the float32 kernels beat bfloat16
        half = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        half = precision.startswith("bf")
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    world = int(os.environ.get("WORLD_SIZE", 1)) if torch.distributed.is_torchelastic_launched() else 1
    local = int(os.environ["LOCAL_WORLD_SIZE"]) if world > 1 else 1
    fabric = Fabric(
        accelerator=device.type,
        strategy="ddp" if world > 1 else "auto",
        devices=[device.index]
        if device.type == "cuda" and device.index is not None and world == 1
        else local,
        num_nodes=world // local,
        precision="bf16-mixed" if half else "32-true",
        plugins=None if world > 1 else [LightningEnvironment()],  # a lone process in a SLURM job stays alone
    )
    fabric.launch()
    return fabric
