"""A write leaves the old file or the new one, and never replaces a device or a pipe."""

import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

from widemargin.io.atomic import atomic_write

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    return path


def write(path, error=None):
    with atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        if error:
            raise error


def run(script, path, **options):
    script = f"import os, sys; from widemargin.io.atomic import atomic_write\n{script}"
    return subprocess.run([sys.executable, "-c", script, path], check=False, **options)


def test_interruption_leaves_the_old_file_and_nothing_else(old):
    for path in (old, old.with_name("absent")):
        with pytest.raises(KeyboardInterrupt):
            write(path, KeyboardInterrupt)
    assert (old.read_bytes(), os.listdir(old.parent)) == (b"old", ["file"])


def test_killed_process_leaves_the_old_file(old):
    script = "with atomic_write(sys.argv[1]) as f: f.write(bytes(99999)); os.kill(os.getpid(), 9)"
    assert run(script, old).returncode == -signal.SIGKILL
    assert old.read_bytes() == b"old"


def test_running_out_of_room_leaves_the_old_file_and_names_it(old):
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))\n"
        "with atomic_write(sys.argv[1]) as f: f.write(bytes(100))"
    )
    message = run(script, old, capture_output=True, text=True).stderr
    assert message.endswith(f"{os.strerror(errno.EFBIG)}: '{old}'\n")
    assert (old.read_bytes(), os.listdir(old.parent)) == (b"old", ["file"])


@pytest.mark.parametrize("mode", [0o600, 0o666, 0o750])
def test_permissions_are_kept(old, mode):
    old.chmod(mode)
    write(old)
    assert (old.read_bytes(), stat.S_IMODE(old.stat().st_mode)) == (b"new", mode)


def test_new_file_has_the_usual_permissions_and_may_have_a_long_name(old):
    new = old.with_name("n" * 255)
    write(new)
    assert new.stat().st_mode == old.stat().st_mode


def test_write_protected_file_is_refused(old):
    old.chmod(0o444)
    if os.access(old, os.W_OK):
        pytest.skip("this user may write to any file")
    with pytest.raises(PermissionError):
        write(old)
    assert old.read_bytes() == b"old"


@pytest.mark.parametrize("target", ["file", "absent"])
def test_links_are_followed(old, target):
    link = old.with_name("link")
    link.symlink_to(target)
    write(link)
    assert link.is_symlink()
    assert old.with_name(target).read_bytes() == b"new"


@pytest.mark.parametrize("name", ["absent/file", "absent/", ".", "loop"])
def test_errors_name_the_path_that_was_given(tmp_path, name):
    (tmp_path / "loop").symlink_to("loop")
    path = f"{tmp_path}/{name}"
    with pytest.raises(OSError, match="Errno") as caught:
        write(path)
    assert (caught.value.filename, os.listdir(tmp_path)) == (path, ["loop"])


def test_pipe_is_written_directly(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
    assert pipe.is_fifo()


def test_device_is_written_directly(monkeypatch):
    monkeypatch.delattr(os, "replace")  # so that a fault here cannot harm the machine
    write(os.devnull)
    assert stat.S_ISCHR(os.stat(os.devnull).st_mode)


@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1"])
def test_redirected_standard_output_is_continued(old, path):
    script = "print('<')\nwith atomic_write(sys.argv[1]) as f: f.write(b'new')\nprint('>')"
    with old.open("ab") as output:
        run(script, path, stdout=output)
    assert old.read_bytes() == b"old<\nnew>\n"
