import json
import os
import pty
import subprocess
import threading
from pathlib import Path

import pytest

from harness.rig import MODSTREAM
from harness.waiting import eventually
from modstream import Item
from modstream.model.bundle import bundled_model
from modstream.runners import open_runner
from modstream_worker.cli import main
from modstream_worker.commands import read_ahead

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(capsys):
    def command(*arguments):
        status = main(list(map(str, arguments)))
        output, messages = capsys.readouterr()
        return status, [json.loads(line) for line in output.splitlines()], messages

    return command


@pytest.fixture
def write(tmp_path):
    def file(name, content):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return file


def test_each_line_is_judged_and_masked_by_the_policy(run, write):
    texts, policy = write("in.txt", "你好\n\n请加 薇❤信"), write("a.toml", 'deny = ["加薇信"]')
    status, verdicts, _ = run("classify", texts, "--policy", policy, "--mask")
    assert status == 0
    assert [(v["id"], v["masked"]) for v in verdicts] == [(1, "你好"), (2, ""), (3, "请*****")]


def test_bad_records_keep_their_place_and_set_the_exit_status(run, write):
    lines = ['{"id": "a", "text": "好"}', "{", json.dumps({"text": "长" * 200_001}), '{"text": ""}']
    status, results, messages = run("classify", write("in.jsonl", "\n".join(lines)))
    assert status == 1
    assert [result["id"] for result in results] == ["a", 2, 3, 4]
    assert ["error" in result and "action" not in result for result in results] == [
        False,
        True,
        True,
        False,
    ]
    assert "text" not in results[0]
    assert "2 of 4 records" in messages


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["classify", "absent.csv"], "absent.csv: No such file"),
        (["classify", EXAMPLES / "comments.txt", "--policy", "absent.toml"], "absent.toml: No"),
        (["compare", EXAMPLES / "comments.txt"], "--new-model"),
        (["compare", "a.txt", "--new-policy", "a.toml", "--from", "1h"], "need --topic"),
    ],
)
def test_a_mistake_gives_one_line(run, arguments, cause):
    status, results, messages = run(*arguments)
    assert (status, results) == (2, [])
    assert cause in messages
    assert messages.count("\n") == 1


def test_each_line_from_a_pipe_is_answered_before_the_next_is_sent():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*MODSTREAM, "classify", "--echo"], **pipes) as process:
        os.set_blocking(process.stdout.fileno(), False)
        for text in ("你好", "", "再见"):
            process.stdin.write(f"{text}\n".encode())
            assert json.loads(eventually(lambda: process.stdout.read(9999), 30))["text"] == text
    assert process.returncode == 0


def test_a_terminal_gets_a_table_in_which_escapes_are_text(write):
    record = {"id": "\x1b[2J", "text": "[red]你好\x1b]0;title\x07\x9b\u202e\udc00\n!"}
    screen, terminal = pty.openpty()
    command = [*MODSTREAM, "classify", write("in.jsonl", json.dumps(record))]
    subprocess.run(command, stdout=terminal, env=os.environ | {"TERM": "dumb"}, check=True)
    header, row, *_ = os.read(screen, 9999).decode().splitlines()
    os.close(screen)
    os.close(terminal)
    assert header.split() == ["id", "action", "score", "label", "text"]
    assert row.startswith("␛[2J")
    assert row.endswith("[red]你好␛]0;title␇���␊!")


def test_one_long_id_does_not_widen_every_row(write, capsys):
    texts = write("in.csv", f"id,text\n{'x' * 5_000},你好\nb,再见\n")
    assert main(["classify", str(texts), "--output", "table"]) == 0
    header, long, short = capsys.readouterr().out.splitlines()
    assert long.startswith("x" * 5_000)
    assert max(len(header), len(short)) < 80


def test_reading_stays_one_batch_ahead(monkeypatch):
    monkeypatch.setattr(read_ahead, "BATCH_CHARACTERS", 100)
    read = []

    def records():
        for number in range(1_000):
            read.append(number)
            yield Item("x" * 10, number)

    taken = []
    for batch in read_ahead.ReadAhead(records()):
        taken += [record.id for record in batch]
        assert len(read) <= len(taken) + 11
    assert taken == list(range(1_000))


def test_compare_shows_only_what_flips(run, write):
    texts = write("in.csv", "id,text\na,一起爬山\nb,一起游泳\nc,一起跑步\n")
    old = write("old.toml", 'review_at = inf\ndeny = ["爬山"]')
    new = write("new.toml", 'review_at = inf\nreview = ["游泳"]')
    status, flips, summary = run("compare", texts, "--policy", old, "--new-policy", new)
    assert status == 0
    assert [(f["id"], f["before"]["action"], f["after"]["action"]) for f in flips] == [
        ("a", "block", "pass"),
        ("b", "pass", "review"),
    ]
    assert "2 of 3 actions change" in summary


def test_compare_puts_the_new_model_on_the_configured_device(run, write, monkeypatch):
    devices = []

    def open_on_cpu(bundle, device, early_exit):
        devices.append(device)
        return open_runner(bundle, "cpu", early_exit)

    monkeypatch.setattr("modstream.engine.open_runner", open_on_cpu)
    monkeypatch.setenv("MODSTREAM_DEVICE", "cuda:1")
    assert run("compare", write("in.txt", "你好"), "--new-model", bundled_model())[0] == 0
    assert devices == ["cuda:1", "cuda:1"]


def test_the_table_names_each_reason_and_its_field(write, capsys):
    texts = write("in.csv", "id,title,text,user\na,一起爬山,周末见,7\n")
    lists = '[[lists]]\nname = "hills"\ncategory = "ads"\nkind = "deny"\nterms = ["爬山"]'
    policy = write("policy.toml", f"review_at = inf\n{lists}")
    options = ["--policy", str(policy), "--keep", "user", "--output", "table"]
    assert main(["classify", str(texts), *options]) == 0
    _, row, *notes = capsys.readouterr().out.splitlines()
    assert row.endswith("title: 一起爬山  text: 周末见")
    assert [note.strip() for note in notes] == [
        "- block for ads in title: a listed term (hills)",
        "- hits: 爬山",
        '- kept: {"user":"7"}',
    ]


@pytest.mark.parametrize(("closed", "stream"), [("<&-", "input"), (">&-", "output")])
def test_a_closed_standard_stream_gives_one_line(closed, stream):
    command = ["sh", "-c", f'echo 你好 | "$@" {closed}', "sh", *MODSTREAM, "classify"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.startswith(f"modstream: standard {stream} is closed")
    assert result.stderr.count("\n") == 1


def test_overlapped_batches_keep_their_order_and_come_before_a_later_error():
    second_done = threading.Event()

    def work(number):
        if number == 2:
            second_done.set()
        assert second_done.wait(30)
        return number

    def batches():
        yield from (1, 2, 3)
        raise OSError("unreadable")

    results = read_ahead.overlapped(work, batches())
    assert [next(results) for _ in range(3)] == [1, 2, 3]
    with pytest.raises(OSError, match="unreadable"):
        next(results)
