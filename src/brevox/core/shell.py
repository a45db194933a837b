"""Writing and running commands for this system's shell."""

import os
import shlex
from pathlib import Path

from brevox.core.errors import InputError


def quote(path: str) -> str:
    """cmd.exe knows only double quotes, which no Windows path can hold."""
    return f'"{path}"' if os.name == "nt" else shlex.quote(path)


def in_this_folder(command: str) -> str:
    return f"{'cd /d' if os.name == 'nt' else 'cd'} {quote(str(Path.cwd()))} && ({command})"


def output_of(command: str) -> bytes:
    """Of a command that a user's list names in place of a file, and that the user has allowed."""
    import subprocess

    done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(
            f"`{command}` failed with status {done.returncode} ({complaint or 'no message'}); "
            "check that it runs from this folder"
        )
    return done.stdout
