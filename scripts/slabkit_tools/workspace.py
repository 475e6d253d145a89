"""Where the commands read and write, and how they talk to the user."""

import fcntl
import hashlib
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0))
Command = Sequence[str | Path]

# Only an installed package has this file.
_PACKAGED_COMMIT = ROOT / "COMMIT"


class UserError(Exception):
    """A failure that its message explains, with no need for a traceback."""


def work_dir() -> Path:
    """Holds build/ and .venv/: the checkout, or for an installed package a folder in the user's cache."""
    if chosen := os.environ.get("SLABKIT_WORK_DIR"):
        return Path(chosen).resolve()
    if not _PACKAGED_COMMIT.exists():
        return ROOT
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "slabkit" / hashlib.sha256(f"{ROOT} {commit()}".encode()).hexdigest()[:12]


def commit() -> str:
    if _PACKAGED_COMMIT.exists():
        return _PACKAGED_COMMIT.read_text().strip()
    described = output(["git", "--git-dir", ROOT / ".git", "--work-tree", ROOT, "describe", "--always", "--dirty"])
    return described or "unknown (not a git checkout)"


def say(message: str) -> None:
    print(f"slabkit: {message}", file=sys.stderr, flush=True)


def output(command: Command, stdin: str = "") -> str | None:
    """What a command prints, or None if it is missing or fails."""
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    except OSError:
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def run(command: Command, *, quiet: bool = False, cwd: Path | None = None) -> None:
    """Runs a command that must succeed. A quiet one shows what it printed only if it fails."""
    captured = subprocess.PIPE if quiet else None
    done = subprocess.run(
        command, cwd=cwd, stdout=captured, stderr=subprocess.STDOUT if quiet else None, text=True, check=False
    )
    if done.returncode != 0:
        print(done.stdout or "", end="", file=sys.stderr)
        raise UserError(f"this command failed with status {done.returncode}: {shlex.join(map(str, command))}")


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keeps a second command from installing or building in the same folder at the same time."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another command to finish with {folder}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def exit_after(main: Callable[[], object]) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up, as for Ctrl-C.
    try:
        main()
    except (UserError, OSError) as error:
        say(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        say("interrupted")
        sys.exit(130)
    sys.exit(0)
