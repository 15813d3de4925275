"""Pipes, Ctrl-C and closed streams."""

import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.replay.conftest import read_rows, spans

needs_posix = pytest.mark.skipif(
    sys.platform == "win32", reason="needs POSIX signals, named pipes and a shell"
)


@pytest.fixture
def command(example_models):
    return [sys.executable, "-m", "eso_edge", "replay", str(example_models / "eso")]


def start_on_open_pipe(command, content):
    process = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    process.stdin.write(content)
    process.stdin.flush()
    return process


@needs_posix
def test_bouts_are_printed_while_the_pipe_is_still_open(command, save, clean_spans):
    with start_on_open_pipe([*command, "-"], save("a.wav").read_bytes()) as process:
        lines = [process.stdout.readline() for _ in range(4)]
        process.send_signal(signal.SIGINT)

        assert spans(b"".join(lines).decode()) == clean_spans
        assert process.wait(60) == 130
        assert process.stdout.read() == b""


@needs_posix
def test_ctrl_c_completes_the_files_of_a_pipe(command, save, clean_spans):
    words = ["-", "-o", "b.csv", "--summary", "s.csv"]
    # A pipe holds two seconds of this audio at most, so the write returns only once the bouts are read.
    with start_on_open_pipe([*command, *words], save("a.wav").read_bytes()) as process:
        process.send_signal(signal.SIGINT)

        assert process.wait(60) == 130
    assert spans(Path("b.csv").read_text()) == clean_spans
    assert read_rows("s.csv")[0]["bouts"] == "3"


@needs_posix
def test_a_named_pipe_in_a_folder_is_skipped(replay, save, clean_spans):
    save("card/a.wav")
    os.mkfifo("card/x.wav")

    outcome = replay("card")

    assert (outcome.status, spans(outcome.out)) == (1, clean_spans)
    assert "card/x.wav: it is a pipe" in outcome.err


@needs_posix
def test_a_named_pipe_is_read_only_if_something_writes_to_it(replay, save, clean_spans):
    os.mkfifo("x.wav")
    assert "x.wav: it is a pipe, and nothing writes to it" in replay("x.wav").err

    writer = threading.Thread(target=Path("x.wav").write_bytes, args=[save("a.wav").read_bytes()])
    writer.start()
    assert spans(replay("x.wav").out) == clean_spans
    writer.join()


@needs_posix
@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("- <&-", 1, "standard input is closed"),
        ("a.flac >&-", 1, "standard output is closed"),
        ("a.flac -o b.csv >&-", 0, "3 bouts"),
        ("a.flac -o b.csv <&- >&- 2>&-", 0, ""),
    ],
)
def test_a_closed_stream_gives_a_message_or_does_no_harm(command, save, clean_spans, words, status, message):
    save("a.flac")

    done = subprocess.run(["sh", "-c", f'exec "$@" {words}', "sh", *command], capture_output=True, text=True)

    assert done.returncode == status
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    if status == 0:
        assert spans(Path("b.csv").read_text()) == clean_spans


def test_audio_on_standard_input_is_read_as_bytes(command, save, clean_spans):
    done = subprocess.run([*command, "-"], input=save("a.wav").read_bytes(), capture_output=True, check=True)

    assert spans(done.stdout.decode()) == clean_spans


@pytest.mark.parametrize("format_name", ["csv", "jsonl", "raven"])
def test_standard_output_has_the_bytes_of_a_file(command, save, format_name):
    command += [str(save("Łąka 鳥.wav")), "--format", format_name]
    subprocess.run([*command, "-o", "bouts"], capture_output=True, check=True)

    printed = subprocess.run(command, capture_output=True, check=True).stdout

    assert printed == Path("bouts").read_bytes()


def test_a_reader_that_has_had_enough_causes_no_message(command, save):
    with subprocess.Popen(
        [*command, save("a.wav")], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        messages = process.stderr.read().decode()

    assert process.returncode == 1
    assert not re.search("eso-edge:|Error|Exception", messages)
