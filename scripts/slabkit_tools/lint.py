"""The formatters and linters, at their pinned versions, over the named files or all of them."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import install
from .workspace import CORES, ROOT, Command, UserError, output, run, say

HEADERS = (".cuh", ".hpp")
SOURCES = (".cu", ".cpp")


def _files_in(paths: Sequence[Path]) -> list[Path]:
    if absent := [str(path) for path in paths if not path.exists()]:
        raise UserError(f"no such file: {' '.join(absent)}")
    install.system_packages(install.GIT)
    listed = output(["git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard", *paths])
    if listed is None:
        raise UserError(f"the files must be in the git checkout {ROOT}")
    return [ROOT / name for name in listed.split("\0") if (ROOT / name).is_file()]


def _scripts(files: Sequence[Path], interpreter: str) -> list[Path]:
    return [file for file in files if not file.suffix and interpreter in file.read_text().partition("\n")[0]]


def _cpp(files: Sequence[Path]) -> list[Path]:
    return [file for file in files if file.suffix in HEADERS + SOURCES]


def _python(files: Sequence[Path]) -> list[Path]:
    return [file for file in files if file.suffix == ".py"] + _scripts(files, "python")


def format_files(files: Sequence[Path]) -> None:
    tools = install.programs_from("lint")
    if cpp := _cpp(files):
        run([tools / "clang-format", "-i", *cpp])
    if python := _python(files):
        run([tools / "ruff", "check", "--quiet", "--select=I", "--fix", *python], cwd=ROOT)
        run([tools / "ruff", "format", "--quiet", *python], cwd=ROOT)


def _is_gpu_only(file: Path) -> bool:
    return "gpu" in (*file.relative_to(ROOT).parts[:-1], *file.name.split(".")[:-1])


def _tidy_commands(tidy: Path, files: Sequence[Path], scratch: Path) -> Iterator[Command]:
    """One command a source, and two for all the headers together, since parsing CCCL is most of the cost."""
    install.system_packages(*install.HARNESS_PACKAGES, install.DOCTEST, install.BOOST_CONTEXT)
    cuda = install.nvcc().parents[1]
    common = ["-Wall", "-Wextra", f"-I{ROOT}/include", f"-isystem{cuda}/include/cccl"]
    libgcc = Path(output([install.compiler(), "-print-libgcc-file-name"]) or "")
    common += [f"--gcc-install-dir={libgcc.parent}"]  # The standard library of the build, not the first that is found.
    common += ["-Wno-#warnings"]  # Under Clang, doctest 2.4 includes <ciso646>, which warns that it is obsolete.
    as_cpp = ["-xc++", "-std=c++23", *common, "-DSLABKIT_BACKEND=slabkit::cpu"]
    as_simulated = ["-xc++", "-std=c++23", *common, "-DSLABKIT_BACKEND=slabkit::simulated", "-DSLABKIT_SIMULATED"]
    as_cuda = ["-xcuda", "-std=c++20", *common, "-DSLABKIT_BACKEND=slabkit::gpu", f"--cuda-path={cuda}"]
    as_cuda += ["--cuda-host-only", "-nocudalib", "-Wno-unknown-cuda-version", f"-idirafter{scratch}"]
    as_cuda += [f"-isystem{cuda}/include", "-Wno-unknown-attributes"]  # Clang lacks nvcc's `__maxnreg__`.
    (scratch / "curand_mtgp32_kernel.h").touch()  # Clang includes this unasked, and nvcc's wheels lack it.

    def command(file: Path, flags: Sequence[str]) -> Command:
        return [tidy, "--quiet", f"--config-file={ROOT}/.clang-tidy", file, "--", *flags]

    headers = [file for file in files if file.suffix in HEADERS]
    library = [file for file in headers if file.relative_to(ROOT).parts[0] in ("kernels", "allocators", "structures")]
    for name, included, flags in (
        ("gpu", [file for file in headers if file in library or _is_gpu_only(file)], as_cuda),
        ("cpu", [file for file in headers if not _is_gpu_only(file)], as_cpp),
    ):
        if included:
            unit = scratch / f"{name}_headers.cu"
            unit.write_text("".join(f'#include "{file}"\n' for file in included))
            yield command(unit, flags)
    for file in files:
        if file.suffix in SOURCES:
            simulated = "simulated::" in file.read_text()
            yield command(file, as_cuda if _is_gpu_only(file) else as_simulated if simulated else as_cpp)


def _passes(command: Command) -> bool:
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout, file=sys.stderr)
    return done.returncode == 0


def lint_files(files: Sequence[Path]) -> None:
    tools = install.programs_from("lint", "report", "test")
    commands: list[Command] = []
    with tempfile.TemporaryDirectory() as scratch:
        if cpp := _cpp(files):
            commands.append([tools / "clang-format", "--dry-run", "--Werror", *cpp])
            commands += _tidy_commands(tools / "clang-tidy", cpp, Path(scratch))
        if python := _python(files):
            commands.append([tools / "ruff", "format", "--check", *python])
            commands.append([tools / "ruff", "check", *python])
            commands.append([tools / "mypy"])
        if shell := _scripts(files, "bash"):
            commands.append([tools / "shellcheck", *shell])
        with ThreadPoolExecutor(CORES) as pool:
            failures = list(pool.map(_passes, commands)).count(False)
    if failures:
        raise UserError(f"{failures} of {len(commands)} checks failed")
    say(f"{len(commands)} checks of {len(files)} files passed")


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="files or folders (default: everything)")
    parser.add_argument("--format", action="store_true", help="format the files in place, and check nothing")
    options = parser.parse_args(arguments)
    files = _files_in([path.resolve() for path in options.paths] or [ROOT])
    (format_files if options.format else lint_files)(files)
