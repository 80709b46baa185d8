"""How the command writes to descriptors, replaces files and handles signals."""

import io
import os
import resource
import select
import signal
import socket
import struct
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import fusewise

COMMAND = Path(fusewise.__file__).with_name("fusewise")
OLD_CONTENTS = b"old contents" * 1000
TIMEOUT_SECONDS = 120
# The second result exceeds a pipe's buffer, so the command blocks until the test reads it.
TWO_RESULTS = "return arange(1000), arange(200000)"

requires_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing a file's owner needs root")


@pytest.fixture(autouse=True)
def output_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out.npy").write_bytes(OLD_CONTENTS)


def serialize_range(count):
    buffer = io.BytesIO()
    np.save(buffer, np.arange(count))
    return buffer.getvalue()


def run_command(*arguments, expected_status=0, prefix=(), **options):
    process = subprocess.run(
        [*prefix, COMMAND, "run", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        timeout=TIMEOUT_SECONDS,
        **options,
    )
    assert process.returncode == expected_status, process.stderr
    return process.stderr


@contextmanager
def start_command(*arguments, ignored_signal=None, **options):
    def set_signal_actions():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell ignores it in background jobs
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        if ignored_signal:
            signal.signal(ignored_signal, signal.SIG_IGN)

    with subprocess.Popen([COMMAND, "run", *arguments], preexec_fn=set_signal_actions, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def wait_for_output(process):
    assert select.select([process.stdout], [], [], TIMEOUT_SECONDS)[0]


def list_temporary_files():
    return list(Path().glob(".fusewise-*"))


def assert_target_unchanged():
    assert Path("out.npy").read_bytes() == OLD_CONTENTS
    assert list_temporary_files() == []


def read_metadata(path):
    status = os.stat(path)
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, status.st_mode, status.st_nlink, attributes


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        pytest.skip(f"the file system does not support {name}: {error}")


@pytest.mark.parametrize(
    "path", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "/proc/thread-self/fd/1", "link"]
)
def test_descriptor_is_written_at_its_offset(path):
    os.symlink("/dev/stdout", "link")
    with open("out.npy", "r+b", buffering=0) as file:
        file.seek(5)
        run_command("return arange(3)", "-o", path, stdout=file)
        end_offset = file.tell()
    assert end_offset == 5 + len(serialize_range(3))
    assert Path("out.npy").read_bytes() == OLD_CONTENTS[:5] + serialize_range(3) + OLD_CONTENTS[end_offset:]


def test_results_are_appended_to_one_descriptor():
    with open("out.npy", "ab") as file:
        path = f"/dev/fd/{file.fileno()}"
        run_command("return arange(2), arange(3)", "-o", path, "-o", path, pass_fds=[file.fileno()])
    assert Path("out.npy").read_bytes() == OLD_CONTENTS + serialize_range(2) + serialize_range(3)


def test_nonblocking_socket_receives_the_whole_result():
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    with (
        reader,
        writer,
        start_command("return arange(500000)", "-o", "/dev/stdout", stdout=writer) as process,
    ):
        writer.close()
        with reader.makefile("rb") as stream:
            assert stream.read() == serialize_range(500000)
        assert process.wait(TIMEOUT_SECONDS) == 0


@pytest.mark.parametrize("number", [0, 3, 4, 99])
def test_descriptor_that_is_read_only_or_not_inherited_is_rejected(number):
    with open("out.npy", "rb") as file:
        message = run_command(
            TWO_RESULTS, "-o", "new.npy", "-o", f"/dev/fd/{number}", stdin=file, expected_status=1
        )
    assert "Bad file descriptor" in message
    assert os.listdir() == ["out.npy"]
    assert_target_unchanged()


@pytest.mark.parametrize("other_path", ["link.npy", "/dev/stdout"])
def test_two_outputs_with_one_inode_are_rejected(other_path):
    os.link("out.npy", "link.npy")
    with open("out.npy", "ab") as file:
        message = run_command(TWO_RESULTS, "-o", "out.npy", "-o", other_path, stdout=file, expected_status=1)
    assert f"one file, as out.npy and {other_path}" in message
    assert_target_unchanged()


@pytest.mark.parametrize("count", [3, 100000])
def test_hard_links_receive_the_result(count):
    os.link("out.npy", "link.npy")
    expected_metadata = read_metadata("out.npy")
    run_command(f"return arange({count})", "-o", "out.npy")
    assert Path("link.npy").read_bytes() == serialize_range(count)
    assert os.path.samefile("out.npy", "link.npy") and read_metadata("out.npy") == expected_metadata
    assert list_temporary_files() == []


def test_check_reads_the_old_contents_of_an_input_that_is_overwritten_in_place(capfd):
    np.save("out.npy", np.arange(5000)[::-1])
    os.link("out.npy", "link.npy")
    run_command("a[::-1]", "a=out.npy", "-o", "out.npy", "--check")
    assert "all 5000 elements agree" in capfd.readouterr().out
    assert Path("link.npy").read_bytes() == serialize_range(5000)


def test_renaming_keeps_mode_and_extended_attributes():
    set_attribute("out.npy", "user.origin", b"survey\0data")
    set_attribute("out.npy", "user.empty", b"")
    os.chmod("out.npy", 0o2750)
    expected_metadata = read_metadata("out.npy")
    with open("out.npy", "rb") as old_file:
        run_command("return arange(3)", "-o", "out.npy")
        assert old_file.read() == OLD_CONTENTS
    assert Path("out.npy").read_bytes() == serialize_range(3)
    assert read_metadata("out.npy") == expected_metadata


def test_default_acl_applies_to_a_new_file_only():
    # The entries are the owner, user 1234, the group, the mask and others, as (tag, permissions, ID).
    entries = [(0x01, 6, -1), (0x02, 6, 1234), (0x04, 4, -1), (0x10, 6, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    set_attribute(".", "system.posix_acl_default", acl)
    expected_metadata = read_metadata("out.npy")
    np.save("saved.npy", 0)
    run_command(TWO_RESULTS, "-o", "out.npy", "-o", "new.npy")
    assert read_metadata("out.npy") == expected_metadata
    assert read_metadata("new.npy") == read_metadata("saved.npy")


@requires_root
@pytest.mark.parametrize("can_change_owner", [True, False])
def test_owner_and_group_are_kept(can_change_owner):
    os.chown("out.npy", 1234, 5678)
    expected_metadata, old_inode = read_metadata("out.npy"), os.stat("out.npy").st_ino
    prefix = [] if can_change_owner else ["setpriv", "--bounding-set=-chown", "--inh-caps=-chown"]
    run_command("return arange(3)", "-o", "out.npy", prefix=prefix)
    assert Path("out.npy").read_bytes() == serialize_range(3)
    assert read_metadata("out.npy") == expected_metadata
    assert (os.stat("out.npy").st_ino != old_inode) == can_change_owner


def test_failed_overwrite_keeps_and_names_the_temporary_file():
    os.link("out.npy", "link.npy")
    arguments = [TWO_RESULTS + ", arange(3)", "-o", "out.npy", "-o", "/dev/stdout", "-o", "new.npy"]
    with start_command(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        wait_for_output(process)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1000, 1000))
        message = process.communicate(timeout=TIMEOUT_SECONDS)[1].decode()
    [temporary_file] = list_temporary_files()
    assert process.returncode == 1 and "File too large" in message and temporary_file.name in message
    assert temporary_file.read_bytes() == serialize_range(1000)
    assert Path("new.npy").read_bytes() == serialize_range(3)


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-", "<&- >&-"])
def test_unwritable_check_report_prevents_the_commit(redirection):
    prefix = ["sh", "-c", f'exec "$@" {redirection}', "sh"]
    message = run_command("return arange(3)", "-o", "out.npy", "--check", prefix=prefix, expected_status=1)
    assert "cannot write to the standard output" in message
    assert_target_unchanged()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_signal_while_opening_a_fifo(number):
    os.mkfifo("fifo")
    with start_command(TWO_RESULTS, "-o", "out.npy", "-o", "fifo") as process:
        wait_until(list_temporary_files)
        process.send_signal(number)
        assert process.wait(TIMEOUT_SECONDS) == -number
    assert_target_unchanged()


@pytest.mark.parametrize("drains_pipe", [False, True])
def test_signal_while_writing_to_a_pipe(drains_pipe):
    with start_command(TWO_RESULTS, "-o", "out.npy", "-o", "/dev/stdout", stdout=subprocess.PIPE) as process:
        wait_for_output(process)
        process.send_signal(signal.SIGINT)
        if drains_pipe:
            process.stdout.read()
        assert process.wait(TIMEOUT_SECONDS) == -signal.SIGINT
    assert_target_unchanged()


def test_closed_pipe_ends_the_command_with_sigpipe():
    with start_command(TWO_RESULTS, "-o", "out.npy", "-o", "/dev/stdout", stdout=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.wait(TIMEOUT_SECONDS) == -signal.SIGPIPE
    assert_target_unchanged()


def test_ignored_signal_stays_ignored():
    arguments = [TWO_RESULTS, "-o", "out.npy", "-o", "/dev/stdout"]
    with start_command(*arguments, stdout=subprocess.PIPE, ignored_signal=signal.SIGHUP) as process:
        wait_for_output(process)
        process.send_signal(signal.SIGHUP)
        process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0
    assert Path("out.npy").read_bytes() == serialize_range(1000)


def test_signal_during_the_commit_is_ignored():
    os.link("out.npy", "link.npy")
    with start_command("return arange(5000000), arange(3)", "-o", "out.npy", "-o", "new.npy") as process:
        wait_until(lambda: os.path.getsize("out.npy") != len(OLD_CONTENTS))
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_SECONDS) == 0
    assert Path("link.npy").read_bytes() == serialize_range(5000000)
    assert Path("new.npy").read_bytes() == serialize_range(3)
    assert list_temporary_files() == []
