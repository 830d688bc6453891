"""`modstream dead-letters`, without a broker."""

from contextlib import nullcontext
from unittest.mock import Mock

from modstream.failure import Cause, Failure
from modstream_worker.cli import main
from modstream_worker.commands import dead_letters
from modstream_worker.kafka.topics import Topic
from modstream_worker.stream.dead_letters import dead_letter
from tests.records import record


def test_listing_to_a_closed_standard_output_is_one_line_of_error(capsys, monkeypatch):
    original, topic = record(b"{"), Topic("texts.dead", 1, 2048)
    *_, headers = dead_letter(original, Failure(Cause.NOT_JSON, "not JSON"), topic)
    reader = Mock(batches=lambda: [[original._replace(headers=headers, timestamp=0)]])
    monkeypatch.setattr(dead_letters, "open_range", lambda *_: nullcontext(reader))
    monkeypatch.setattr(dead_letters, "configure_logging", Mock())
    with monkeypatch.context() as patch:
        patch.setattr("sys.stdout", None)
        assert main(["dead-letters", "list"]) == 2
    assert "standard output is closed" in capsys.readouterr().err
