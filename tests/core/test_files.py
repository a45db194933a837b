import os
import stat

import pytest

from brevox.core.errors import InputError
from brevox.core.files import write_atomically


def write(path, content=b"new"):
    with write_atomically(path) as stream:
        stream.write(content)


@pytest.mark.parametrize("durable", [True, False])
def test_the_file_appears_only_when_whole(durable, tmp_path):
    path = tmp_path / "new" / "folder" / "out"
    with write_atomically(path, durable=durable) as stream:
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
        write(path)
        assert outlet.read() == b"new"
    assert path.is_fifo()


def test_the_longest_legal_name_can_be_written(tmp_path):
    path = tmp_path / ("n" * 255)
    write(path)
    assert path.read_bytes() == b"new"


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        write(tmp_path)
