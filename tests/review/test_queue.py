"""The queue, on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import select

from modstream.errors import InputError
from modstream_worker.review import queue as queue_module
from modstream_worker.review.database import Database
from modstream_worker.review.figures import backlog
from modstream_worker.review.queue import (
    AlreadyDecidedError,
    Decision,
    NoSuchItemError,
    Queue,
    QueueQuery,
)
from modstream_worker.review.retention import delete_older_than
from modstream_worker.review.tables import outbox
from tests.review.support import START, add, arrival, waiting


def outgoing(database):
    with database.reading() as connection:
        decisions = connection.scalars(select(outbox.c.decision).order_by(outbox.c.id))
        return [(each["id"], each["action"], each["category"]) for each in decisions]


def test_self_harm_comes_first_then_the_oldest_and_filters_narrow_that(database, queue):
    add(
        database,
        arrival(1, text=None),
        arrival(3, "review", ["fraud", "ads"], surface="chat"),
        arrival(2, surface=7),
        arrival(4, "review", ["abuse", "self_harm"], surface="chat"),
        arrival(5, "pass"),
        arrival(6, "block"),
    )
    queued = waiting(queue)
    assert list(queued) == [4, 2, 3, 1]
    assert (queued[1]["text"], queued[1]["missing"]) == (None, "gone")
    assert list(waiting(queue, category="ads")) == [2, 3, 1]
    assert list(waiting(queue, category="ads", surface="chat")) == [3]
    assert list(waiting(queue, surface="7")) == [2]
    assert list(waiting(queue, limit=1, skip=[queued[4]["item"]])) == [2]
    figures = backlog(database)
    assert (figures["waiting"], figures["surfaces"]) == (4, {"chat": 2, "7": 1})
    assert figures["categories"]["ads"]["waiting"] == 3
    assert 3500 < figures["oldest_seconds"] < 7200


def test_reviewers_on_two_replicas_never_get_the_same_item(database, database_url, queue):
    add(database, *map(arrival, range(60)))
    with closing(Database(database_url)) as other:
        replicas = [queue, Queue(other)]

        def work(number):
            replica, name, done = replicas[number % 2], f"reviewer {number}", []
            while taken := waiting(replica, name, limit=1):
                [(post, item)] = taken.items()
                replica.decide(name, Decision(item["item"], "pass"))
                done.append(post)
            return done

        with ThreadPoolExecutor(4) as pool:
            assert sorted(post for done in pool.map(work, range(4)) for post in done) == [
                *range(60)
            ]


def test_a_hold_ends_when_it_lapses_or_is_given_back(database, queue, monkeypatch):
    add(database, arrival(1))
    assert waiting(queue, "ann")
    assert not waiting(queue, "bo")
    assert not waiting(queue, "ann", tab="second")
    waiting(queue, "ann", limit=0)
    monkeypatch.setattr(queue_module, "HOLD_MS", -1)
    assert waiting(queue, "bo")
    assert waiting(queue, "ann")


def test_identical_texts_are_decided_and_changed_together(database, queue):
    add(database, *(arrival(n, text="same") for n in (1, 2, 3)), arrival(4))
    add(database, arrival(5, text=None), arrival(6, text=None))
    queued = waiting(queue)
    assert [each["identical"] for each in queued.values()] == [2, 2, 2, 0, 0, 0]
    queue.decide("ann", Decision(queued[1]["item"], "pass"))
    queue.decide("ann", Decision(queued[2]["item"], "block", identical=True))
    assert list(waiting(queue)) == [4, 5, 6]

    with pytest.raises(AlreadyDecidedError, match="ann"):
        queue.decide("bo", Decision(queued[2]["item"], "pass"))
    queue.decide("bo", Decision(queued[2]["item"], "block", "fraud", "备注", overrule=True))
    sent = outgoing(database)
    assert sent[0] == (1, "pass", None)
    assert sorted(sent[1:3]) == [(2, "block", "ads"), (3, "block", "ads")]
    assert sorted(sent[3:]) == [(2, "block", "fraud"), (3, "block", "fraud")]
    latest, first = queue.history(None)
    assert (latest["identical"], latest["decision"]["reviewer"]) == (1, "bo")
    assert latest["decision"]["note"] == "备注"
    assert queue.history(latest["item"]) == [first]


def test_a_refused_decision_changes_nothing(database, queue):
    add(database, arrival(1))
    item = waiting(queue)[1]["item"]
    with pytest.raises(InputError, match="not one of abuse, ads"):
        queue.decide("ann", Decision(item, "block", "adds"))
    with pytest.raises(NoSuchItemError):
        queue.decide("ann", Decision(2**62, "block"))
    assert waiting(queue)
    assert not outgoing(database)


def test_a_verdict_that_comes_twice_is_queued_once_even_after_its_decision(database, queue):
    add(database, arrival(1), arrival(1), arrival(2))
    queue.decide("ann", Decision(waiting(queue)[2]["item"], "pass"))
    add(database, arrival(1, text=None), arrival(2, time=START + 9))
    assert [each["text"] for each in queue.take("ann", QueueQuery())] == ["text 1"]


def test_reading_a_verdict_again_supplies_a_text_that_was_missing(database, queue):
    add(database, arrival(1, text=None), arrival(2))
    add(database, arrival(1))
    assert [each["text"] for each in queue.take("ann", QueueQuery())] == ["text 1", "text 2"]


def test_a_recreated_topics_record_is_not_taken_for_the_old_one(database, queue):
    add(database, arrival(1, text="old"))
    add(database, arrival(1, text="new", record_time=2, time=START + 9))
    assert [each["text"] for each in queue.take("ann", QueueQuery())] == ["old", "new"]


def test_a_changed_verdict_revises_or_withdraws_only_what_still_waits(database, queue):
    add(database, arrival(1), arrival(2), arrival(3), arrival(4, share=1))
    decided = waiting(queue)[3]["item"]
    queue.decide("ann", Decision(decided, "block"))
    later = {"changed": True, "time": START + 100, "share": 1}
    add(
        database,
        arrival(1, "pass", **later),
        arrival(2, "review", ["self_harm"], **later),
        arrival(3, "pass", **later),
        arrival(4, "pass", **later),
        arrival(5, "review", **later),
        arrival(6, "block", **later),
        arrival(7),
        arrival(7, "pass", **later),
    )
    add(database, arrival(2))  # the first verdict, again
    queued = waiting(queue)
    assert {post: each["sampled"] for post, each in queued.items()} == {2: False, 4: True, 5: False}
    assert list(waiting(queue, category="self_harm")) == [2]
    assert queue.item(decided)["decision"]["action"] == "block"


def test_whatever_a_sender_writes_is_stored_as_it_is(database, queue):
    odd = "a\0b\ud83d' OR 1=1 --%s"
    surface = odd + "".join(map(chr, range(0x4E00, 0x6000)))
    add(database, arrival(1, text={odd: odd}, id=odd, surface=surface, kept={odd: [odd]}))
    [name] = backlog(database)["surfaces"]
    item = waiting(queue, surface=name)[odd]
    assert (item["text"], item["verdict"]["kept"]) == ({odd: odd}, {odd: [odd]})
    queue.decide("ann", Decision(item["item"], "pass", note=odd))
    assert outgoing(database) == [(odd, "pass", None)]


def test_old_texts_are_deleted_but_an_undecided_post_stays_in_the_queue(database, queue):
    secret = {"text": "old secret", "kept": {"title": "old secret"}, "masked": "old secret"}
    add(database, arrival(1, **secret), arrival(2, **secret), arrival(3, "pass", share=1, **secret))
    add(database, arrival(100))
    queue.decide("ann", Decision(waiting(queue)[2]["item"], "pass", note="old secret"))
    assert not delete_older_than(database, START + 50)

    queued = waiting(queue)
    assert [(each["text"], each["missing"]) for each in queued.values()] == [
        ("text 100", None),
        (None, "expired"),
    ]
    assert "secret" not in repr(queued)
    assert queue.history(None) == []
    assert outgoing(database) == [(2, "pass", None)]
    if database.engine.name == "sqlite":
        database.erase_deleted()
        files = Path(database.engine.url.database).parent.iterdir()
        assert b"secret" not in b"".join(map(Path.read_bytes, files))

    queue.decide("ann", Decision(queued[1]["item"], "block"))
    delete_older_than(database, START + 50)
    assert queue.history(None) == []
