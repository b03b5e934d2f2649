import os
from unittest.mock import Mock

import pytest

from geomml._core.runtime.atomic import atomic_write


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777, link.is_symlink()) == (b"new", 0o600, True)


def test_the_draft_of_a_private_file_is_private_and_permissions_may_be_refused(tmp_path, monkeypatch):
    (path := tmp_path / "out").touch(0o600)
    monkeypatch.setattr(os, "chmod", Mock(side_effect=PermissionError(1, "Operation not permitted")))
    with atomic_write(path) as file:
        assert os.fstat(file.fileno()).st_mode & 0o077 == 0
        file.write(b"new")
    assert (path.read_bytes(), os.chmod.called) == (b"new", True)
