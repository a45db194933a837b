"""Commands that a user's list names in place of files, and that the user has allowed."""

import subprocess

from brevox.core.errors import InputError


def output_of(command: str) -> bytes:
    done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(
            f"`{command}` failed with status {done.returncode} ({complaint or 'no message'}); "
            "check that it runs from this folder"
        )
    return done.stdout
