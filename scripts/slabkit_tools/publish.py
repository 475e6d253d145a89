"""Writes a folder of results all at once, or not at all."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from . import install
from .workspace import ROOT, UserError, say

_OUR_PDF = b"/Creator (slabkit report)"


def _new_folder(parent: Path) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    while True:
        folder = parent / time.strftime("%Y-%m-%d-%H%M%S")
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
        time.sleep(0.2)


def _move_in(staging: Path, out: Path) -> None:
    stale = [pdf for pdf in out.glob("figures/*.pdf") if not (staging / "figures" / pdf.name).exists()]
    for file in sorted(staging.rglob("*")):
        target = out / file.relative_to(staging)
        if file.is_dir():
            target.mkdir(exist_ok=True)
        else:
            file.replace(target)
    for pdf in stale:
        if _OUR_PDF in pdf.read_bytes():
            pdf.unlink()


@contextmanager
def staged(chosen: Path | None, parent: Path = Path("results")) -> Iterator[Path]:
    """Yields an empty folder, whose files move to `chosen` if all goes well. The default is a new parent/DATE-TIME.

    In a folder that exists, only a report's own files are replaced.
    """
    wanted = chosen or parent
    created = [folder for folder in (wanted, *wanted.parents) if not folder.exists()]
    try:
        wanted.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".unfinished-", dir=wanted)
    except OSError as error:
        raise UserError(f"cannot write results to {wanted}: {error.strerror}; choose a folder with --out") from error
    try:
        with scratch as staging:
            yield Path(staging)
            out = chosen or _new_folder(wanted)
            _move_in(Path(staging), out)
    except BaseException:
        for folder in created:
            with suppress(OSError):
                folder.rmdir()
        raise
    latest = wanted / "latest"
    if not chosen and (latest.is_symlink() or not latest.exists()):
        with suppress(OSError):  # Some file systems have no links.
            latest.unlink(missing_ok=True)
            latest.symlink_to(out.name)
    say(f"the report is {(out / 'report.html').resolve()}")


def draw(arguments: Sequence[str | Path], module: str = "report", folder: Path = ROOT / "experiments") -> None:
    """Runs a module of `folder` in an interpreter that has pandas and Matplotlib, and can import `report`."""
    environment = os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{ROOT / 'experiments'}"}
    # Unlike -m, this leaves the current folder off the path, where the user may have a `report` of their own.
    start = f"import runpy, sys; del sys.path[0]; runpy.run_module({module!r}, run_name='__main__')"
    say("drawing the report")
    if subprocess.run(
        [install.python_with("report"), "-c", start, *arguments], env=environment, check=False
    ).returncode:
        raise UserError("no report was written")
