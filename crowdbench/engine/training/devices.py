"""The hardware and software that runs use."""

import ctypes
import os
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import torch

from crowdbench.core.records import TF32, Environment
from crowdbench.core.util.errors import InputError


def available_devices() -> list[str]:
    """The GPUs if there are any; otherwise the CPU."""
    if torch.cuda.is_available():
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["mps"] if torch.backends.mps.is_available() else ["cpu"]


def check_device(name: str) -> str:
    """The device's full name; a bare number means that GPU."""
    full = f"cuda:{name}" if name.isdigit() else {"cuda": "cuda:0"}.get(name, name)
    usable = sorted({"cpu", *available_devices()})
    if full not in usable:
        raise InputError(f"There is no device '{name}' here. Choose from: {', '.join(usable)}.")
    return full


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_freed_memory() -> None:
    """Stop glibc from handing each step's large tensors back to the system, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings, mallopt = -1, -4, ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(most_mappings, 0)


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine()) + (
        " (MPS)" if device.type == "mps" else ""
    )


def _tf32(device: torch.device) -> TF32:
    if torch.cuda.get_device_capability(device) < (8, 0) or os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
        return TF32(matrix_products=False, convolutions=False)
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    if not hasattr(cudnn, "conv"):  # Older torch has only these flags, and newer may refuse to read them.
        return TF32(matrix_products=matmul.allow_tf32, convolutions=cudnn.allow_tf32)
    return TF32(
        matrix_products=matmul.fp32_precision == "tf32", convolutions=cudnn.conv.fp32_precision == "tf32"
    )


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("crowdbench", "torch", "numpy", "scikit-learn")}


def describe_environment(device: torch.device) -> Environment:
    return Environment(
        hardware=_hardware(device),
        threads=torch.get_num_threads(),
        versions=library_versions() | {"python": platform.python_version()},
        tf32=_tf32(device) if device.type == "cuda" else None,
    )
