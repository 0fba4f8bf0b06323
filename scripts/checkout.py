"""The checkout's own virtual environment, .venv. Standard library only: nothing is installed yet."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"

_LOCK = VENV / "submit.lock"
_OURS = VENV / "submit.owned"  # absent from a .venv that the user made, which is never emptied
_INSTALLED = VENV / "submit.installed"  # the fingerprint, then the extras; written last


def ensure_installed(extras: set[str]) -> None:
    """Make .venv hold the project and `extras`. A change to pyproject.toml or an interruption remakes it."""
    if _holds(extras):
        return
    with exclusive():
        if _holds(extras):  # another submit.sh did it while this one waited
            return
        installed = _installed_extras()
        _INSTALLED.unlink(missing_ok=True)
        if installed is None and (_OURS.exists() or not (VENV / "pyvenv.cfg").exists()):
            _remake()
        extras = extras | (installed or set())
        project = f".[{','.join(sorted(extras))}]" if extras else "."
        print(f"Installing into {VENV}. This happens once, and takes a few minutes.", file=sys.stderr)
        run_step("install the dependencies", PYTHON, "-m", "pip", "install", "--quiet", "--editable", project)
        _INSTALLED.write_text(" ".join([_fingerprint(), *sorted(extras)]))


@contextmanager
def exclusive() -> Iterator[None]:
    """Keep other submit.sh processes from changing .venv. The system frees the lock of a killed one."""
    VENV.mkdir(exist_ok=True)
    with _LOCK.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def run_step(purpose: str, *command: str | Path) -> None:
    """Run a set-up command. Its output goes to standard error, so that a job's --json stays clean."""
    if subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode != 0:
        sys.exit(f"Error: could not {purpose}. Fix the cause shown above, and run the same command again.")


def _holds(extras: set[str]) -> bool:
    installed = _installed_extras()
    return installed is not None and extras <= installed


def _installed_extras() -> set[str] | None:
    """None unless an install of today's pyproject.toml ran to its end."""
    words = _INSTALLED.read_text().split() if _INSTALLED.exists() and PYTHON.exists() else []
    return set(words[1:]) if words[:1] == [_fingerprint()] else None


def _fingerprint() -> str:
    # The place counts too: a virtual environment does not survive a move.
    return hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()


def _remake() -> None:
    # This process may run on .venv's own link to Python, which is about to go.
    base_python = Path(sys.executable).resolve()
    _OURS.touch()
    for entry in set(VENV.iterdir()) - {_LOCK, _OURS}:
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    run_step("make a virtual environment", base_python, "-m", "venv", VENV)
