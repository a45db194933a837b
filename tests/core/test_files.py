import errno
import os
import stat

import pytest

from brevox.core.errors import InputError
from brevox.core.files import saving_early, write_atomically


def write(path, content=b"new"):
    with write_atomically(path) as stream:
        stream.write(content)


def test_the_file_appears_only_when_whole(tmp_path):
    path = tmp_path / "new" / "folder" / "out"
    with write_atomically(path) as stream:
        stream.write(b"new")
        assert not path.exists()
    assert path.read_bytes() == b"new"
    assert list(path.parent.iterdir()) == [path]


def test_an_interruption_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path):
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_and_its_targets_permissions_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write(link)
    assert link.is_symlink()
    assert target.read_bytes() == b"new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_a_pipe_is_written_through(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as outlet:
        with write_atomically(path) as stream, saving_early(stream) as save:
            stream.write(b"new")
            save()
        assert outlet.read() == b"new"
    assert path.is_fifo()


def test_redirected_output_keeps_what_the_shell_has_collected(tmp_path):
    with (tmp_path / "all").open("ab") as redirected:
        for content in (b"first ", b"second"):
            write(f"/dev/fd/{redirected.fileno()}", content)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first second"]


def test_a_disk_that_fails_only_an_early_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail_once(_):
        monkeypatch.undo()
        raise OSError(errno.ENOSPC, "No space left on device")

    write(tmp_path / "out", b"old")
    monkeypatch.setattr(os, "fsync", fail_once)
    with (
        pytest.raises(OSError, match="No space"),
        write_atomically(tmp_path / "out") as stream,
        saving_early(stream) as save,
    ):
        save()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_the_longest_legal_name_can_be_written(tmp_path):
    path = tmp_path / ("n" * 255)
    write(path)
    assert path.read_bytes() == b"new"


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        write(tmp_path)
