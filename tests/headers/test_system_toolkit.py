"""The build may take a newer nvcc than the system's, and the library must suit both."""

import os
import shutil
import subprocess

import pytest

from slabkit_tools import install
from slabkit_tools.workspace import ROOT


def test_every_header_compiles_with_the_systems_older_nvcc(tmp_path, monkeypatch):
    monkeypatch.delenv("NVCC_CCBIN", raising=False)
    nvcc, own = shutil.which("nvcc"), os.environ.get("CUDACXX")
    if not (nvcc and own and install.OLDEST_CUDA <= install.cuda_version(nvcc) < install.cuda_version(own)):
        pytest.skip("the system has no CUDA 13 older than this build's")

    def compile_text(text):
        (tmp_path / "unit.cu").write_text(text)
        flags = ["-std=c++20", "--ptx", "-Ofc=max", "--extended-lambda", "--expt-relaxed-constexpr"]
        command = [nvcc, *flags, f"-I{ROOT}/include", "unit.cu"]
        return subprocess.run(command, capture_output=True, text=True, check=False, cwd=tmp_path)

    if compile_text("").returncode != 0:
        pytest.skip("the system's nvcc has no host compiler that it takes")
    headers = [file for folder in ("kernels", "allocators", "structures") for file in ROOT.glob(f"{folder}/*.cuh")]
    headers.remove(ROOT / "kernels/simulated.cuh")
    headers.append(ROOT / "tests/packaging/consumer/round_trip.cuh")
    done = compile_text("".join(f'#include "{file}"\n' for file in headers))
    assert done.returncode == 0, done.stderr
