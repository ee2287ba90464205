"""Looks at the files in which recordings keep translations, and damages them."""
import contextlib
import os


def age(folder):
    for path in folder.iterdir():
        os.utime(path, (1, 1), follow_symlinks=False)


def inodes(folder):
    return {path.name: path.lstat().st_ino for path in folder.iterdir()}


@contextlib.contextmanager
def served_by(folder):
    """The recordings inside must read every file of the folder, and have no cause to write one."""
    age(folder)
    before = inodes(folder)
    yield
    assert before and inodes(folder) == before
    assert all(path.stat().st_size and path.stat().st_mtime > 1 for path in folder.iterdir())


def flip_a_bit(folder, share):
    """In each file, that far in."""
    for path in folder.iterdir():
        content = bytearray(path.read_bytes())
        content[int(share * (len(content) - 1))] ^= 0x10
        path.write_bytes(content)
