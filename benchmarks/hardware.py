"""Prints JAX's backend and a sentence on the machine, as JSON."""

import json
import platform
import re
from pathlib import Path

import jax
import psutil

from bayesclust_jax.machine import num_cores

if __name__ == "__main__":
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    sentence = (
        f"Measured on {num_cores()} cores ({named[1] if named else platform.machine()}) and "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB, with Python {platform.python_version()}. "
        f"JAX {jax.__version__} uses the device `{jax.devices()[0].device_kind}`."
    )
    print(json.dumps([jax.default_backend(), sentence]))
