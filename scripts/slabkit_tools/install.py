"""Installs what is missing, and says so. With nothing missing it touches no network."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .workspace import ROOT, Command, UserError, exclusive, output, run, say, work_dir


@dataclass(frozen=True)
class Package:
    """A system package by its Debian name, with the one thing that shows it to be present."""

    name: str
    program: str = ""
    header: str = ""
    library: str = ""

    def is_present(self) -> bool:
        if self.program:
            return shutil.which(self.program) is not None
        if self.library:
            return any(_compiler_finds_library(self.library + suffix) for suffix in (".so", ".a"))
        prefixes = filter(None, os.environ.get("CMAKE_PREFIX_PATH", "").split(os.pathsep))
        probe = f"#if !__has_include(<{self.header}>)\n#error\n#endif\n"
        return output([compiler(), "-E", "-xc++", "-", *(f"-I{p}/include" for p in prefixes)], probe) is not None


HARNESS_PACKAGES = (
    Package("libbenchmark-dev", header="benchmark/benchmark.h"),
    Package("libcli11-dev", header="CLI/CLI.hpp"),
    Package("nlohmann-json3-dev", header="nlohmann/json.hpp"),
)
DOCTEST = Package("doctest-dev", header="doctest/doctest.h")
BOOST_CONTEXT = Package("libboost-context-dev", library="libboost_context")
GIT = Package("git", program="git")

OLDEST_CUDA = (13, 0)
_OLDEST_CUDA_FOR_GCC_16 = (13, 4)
_OLDEST_CMAKE = (4, 4)


def compiler() -> str:
    return os.environ.get("CXX", "g++")


def _compiler_finds_library(file: str) -> bool:
    return os.path.isabs(output([compiler(), f"-print-file-name={file}"]) or "")


def _version(command: Command, pattern: str = r"(\d+)\.(\d+)") -> tuple[int, ...]:
    found = re.search(pattern, output(command) or "")
    return tuple(map(int, found.groups())) if found else ()


def _apt_install(names: Sequence[str]) -> None:
    if not shutil.which("apt-get"):
        raise UserError(f"install your system's equivalents of these Debian packages: {' '.join(names)}")
    install = ["install", "-y", "--no-install-recommends", *names]
    is_root = os.geteuid() == 0
    if not is_root and output(["sudo", "-n", "true"]) is None:
        raise UserError(
            "some system packages are missing, and installing them needs root. Run this, then try again:\n\n"
            f"  sudo sh -c 'apt-get update && apt-get {shlex.join(install)}'\n"
        )
    say(f"installing system packages: {' '.join(names)}")
    apt = [*([] if is_root else ["sudo", "-n"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
    apt += ["-o", "Acquire::Retries=0", "-o", "Acquire::http::Timeout=10", "-o", "DPkg::Lock::Timeout=120"]
    output([*apt, "update"])  # One unreachable source fails this, and need not fail the install.
    run([*apt, *install], quiet=True)


def system_packages(*packages: Package) -> None:
    """Makes sure of a C++ compiler and of the packages."""
    wanted = (Package("g++", program=compiler()), *packages)
    if missing := [package.name for package in wanted if not package.is_present()]:
        _apt_install(missing)


def _environment() -> Path:
    return work_dir() / ".venv"


def _pip_install(requirements: Sequence[str]) -> None:
    environment = _environment()
    with exclusive(environment):
        if not (environment / "bin/pip").exists():
            if output([sys.executable, "-c", "import ensurepip"]) is None:
                _apt_install(["python3-venv"])
            run([sys.executable, "-m", "venv", environment], quiet=True)
        say(f"installing into {environment}: {' '.join(requirements)}")
        run([environment / "bin/python", "-m", "pip", "install", "--only-binary=:all:", *requirements], quiet=True)


def _requirements(groups: Sequence[str]) -> list[str]:
    return [line for group in groups for line in (ROOT / f"scripts/requirements-{group}.txt").read_text().split()]


def _satisfies(python: Path, requirements: Sequence[str]) -> bool:
    return output([python, Path(__file__).with_name("satisfied.py"), *requirements]) is not None


def _in_environment(requirements: Sequence[str]) -> Path:
    python = _environment() / "bin/python"
    if not _satisfies(python, requirements):
        _pip_install(requirements)
    return python


def python_with(*groups: str) -> Path:
    """An interpreter that has scripts/requirements-GROUP.txt: this one, or else that of the local environment."""
    requirements = _requirements(groups)
    return Path(sys.executable) if _satisfies(Path(sys.executable), requirements) else _in_environment(requirements)


def programs_from(*groups: str) -> Path:
    """The folder with the programs of scripts/requirements-GROUP.txt."""
    return _in_environment(_requirements(groups)).parent


def build_tools() -> None:
    """Puts CMake and Ninja on this process's PATH."""

    def missing() -> list[str]:
        versions = {"cmake": _OLDEST_CMAKE, "ninja": (1, 10)}
        return [tool for tool, oldest in versions.items() if _version([tool, "--version"]) < oldest]

    if missing():
        os.environ["PATH"] = f"{_environment() / 'bin'}{os.pathsep}{os.environ['PATH']}"
    if tools := missing():
        _pip_install(tools)


def _from_wheels(requirements: Sequence[str]) -> Path:
    python = _in_environment(requirements)
    return Path(output([python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]) or "") / "nvidia/cu13"


def cuda_version(nvcc: str | Path) -> tuple[int, ...]:
    return _version([nvcc, "--version"], r"release (\d+)\.(\d+)")


def takes_gcc_16(nvcc: str | Path) -> bool:
    return cuda_version(nvcc) >= _OLDEST_CUDA_FOR_GCC_16


def _system_nvcc() -> Path | None:
    """The nvcc that CUDACXX names, or else the first in the usual places that takes GCC 16."""
    if chosen := os.environ.get("CUDACXX"):
        if cuda_version(chosen) < OLDEST_CUDA:
            raise UserError(f"CUDACXX is {chosen}, which is not an nvcc of CUDA 13 or later")
        return Path(shutil.which(chosen) or chosen).resolve()
    found = (shutil.which(name) for name in ("nvcc", "/usr/local/cuda/bin/nvcc"))
    return next((Path(nvcc).resolve() for nvcc in found if nvcc and takes_gcc_16(nvcc)), None)


def nvcc() -> Path:
    """The system's nvcc if it will do, or else the one in NVIDIA's wheels."""
    if found := _system_nvcc():
        return found
    toolkit = _from_wheels(_requirements(["nvcc"]))
    # nvcc and CMake look for lib64/ and an unversioned libcudart, and the wheels have neither.
    for link, target in ((toolkit / "lib64", "lib"), (toolkit / "lib/libcudart.so", "libcudart.so.13")):
        if not link.is_symlink() and not link.exists():
            link.symlink_to(target)
    return toolkit / "bin/nvcc"


def cccl_root() -> Path:
    """The folder with include/cccl in it, which is all of CUDA that the cpu backend needs."""
    if chosen := os.environ.get("CCCL_ROOT"):
        return Path(chosen)
    if found := _system_nvcc():
        return found.parents[1]
    return _from_wheels([line for line in _requirements(["nvcc"]) if "cccl" in line])
