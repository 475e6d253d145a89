"""Configures and builds a CMake preset, with the tools that it needs installed first."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import install
from .gpu import Gpu
from .workspace import CORES, ROOT, exclusive, run, say, work_dir

# What the gpu backend is compiled for where there is no GPU to ask.
DEFAULT_ARCHITECTURE = 90


def toolchain(gpu: Gpu | None) -> dict[str, str]:
    """The CMake settings that pick the compilers: nvcc for `gpu`, or with None the host compiler alone."""
    install.build_tools()
    if gpu is None:
        return {"CMAKE_CXX_COMPILER": install.compiler(), "CCCL_ROOT": str(install.cccl_root())}
    nvcc = install.nvcc()
    tools = {
        "CMAKE_CXX_COMPILER": install.compiler(),
        "CMAKE_CUDA_COMPILER": str(nvcc),
        "CMAKE_CUDA_ARCHITECTURES": f"{gpu.architecture or DEFAULT_ARCHITECTURE}-real",
    }
    if install.takes_gcc_16(nvcc):
        tools["CMAKE_CUDA_HOST_COMPILER"] = install.compiler()
    return tools


@contextmanager
def configure(preset: str, gpu: Gpu | None, settings: Mapping[str, str]) -> Iterator[Path]:
    """Yields the configured build folder, which no other command uses meanwhile."""
    tools = toolchain(gpu)
    folder = work_dir() / "build" / f"{preset}-{'cpu' if gpu is None else 'gpu'}"
    with exclusive(folder):
        # A cache cannot follow a change of compiler, nor a checkout that has moved.
        identity = json.dumps([str(ROOT), str(folder), tools])
        stamp = folder / "toolchain.json"
        fresh = [] if stamp.exists() and stamp.read_text() == identity else ["--fresh"]
        definitions = [f"-D{name}={value}" for name, value in {**tools, **settings}.items()]
        run(["cmake", "-S", ROOT, "-B", folder, "--preset", preset, *fresh, *definitions], quiet=True)
        stamp.write_text(identity)
        yield folder


def build(folder: Path, targets: Sequence[str]) -> None:
    say(f"building in {folder} on {CORES} cores")
    run(["cmake", "--build", folder, "--parallel", str(CORES), "--target", *targets])
