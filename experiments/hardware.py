"""Names the machine that a time was measured on."""

import os
import platform
import re
from pathlib import Path

import jax


def hardware_name() -> str:
    """The processor and its usable cores, after the accelerator if JAX runs on one."""
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", listing.read_text() if listing.exists() else "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    processor = (
        f"{model[1] if model else platform.processor() or platform.machine()}, {cores} cores"
    )
    device = jax.devices()[0]
    return processor if device.platform == "cpu" else f"{device.device_kind} with {processor}"
