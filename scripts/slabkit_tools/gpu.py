"""Asks the CUDA driver, with no toolkit, whether there is a GPU that CUDA 13 can use."""

import ctypes
import os
from dataclasses import dataclass

OLDEST_ARCHITECTURE = 75
OLDEST_DRIVER = 13000
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # CUdevice_attribute


@dataclass(frozen=True)
class Gpu:
    """The first GPU's architecture, such as 90, or the reason why none can be used."""

    architecture: int = 0
    problem: str = ""


def gpu_is_required() -> bool:
    return os.environ.get("SLABKIT_REQUIRE_GPU") == "1"


def find_gpu(driver_library: str = "libcuda.so.1") -> Gpu:
    try:
        driver = ctypes.CDLL(driver_library)
    except OSError:
        return Gpu(problem="there is no NVIDIA driver")
    version, device, major, minor = (ctypes.c_int() for _ in range(4))
    status = (
        driver.cuInit(0)
        or driver.cuDriverGetVersion(ctypes.byref(version))
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
    )
    if status:
        return Gpu(problem=f"the NVIDIA driver finds no GPU (CUDA error {status})")
    architecture = 10 * major.value + minor.value
    if architecture < OLDEST_ARCHITECTURE:
        return Gpu(problem=f"the GPU is sm_{architecture}, and CUDA 13 needs sm_{OLDEST_ARCHITECTURE} or later")
    if version.value < OLDEST_DRIVER:
        return Gpu(problem=f"the driver is for CUDA {version.value // 1000}, and CUDA 13 needs driver 580 or later")
    return Gpu(architecture)
