"""Triton and Redis fail in the ways that the fault run leaves out."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from redis import Redis

from harness.rig import Rig, metric
from harness.waiting import eventually
from modstream import Moderator
from modstream.model.bundle import TRITON_MODEL
from modstream_worker.stream.dead_letters import DeadLetter
from tests.models import copy_repository, distinct_texts

FAULTY_MODEL = Path(__file__).parents[1] / "faults" / "faulty_model.py"


@pytest.fixture(scope="module")
def faulty(provider, tmp_path_factory):
    repository = copy_repository(tmp_path_factory.mktemp("faulty"))
    shutil.copy(FAULTY_MODEL, repository / TRITON_MODEL / "1" / "model.py")
    with provider.Triton(repository) as server:
        yield server


@contextmanager
def switched_on(triton, fault):
    switch = triton.repository.parent / fault
    switch.touch()
    try:
        yield
    finally:
        switch.unlink()


def assert_all_moderated(rig, count):
    rig.wait_until_committed()
    assert len(rig.verdicts()) == count
    assert rig.read(rig.dead) == []


def test_only_the_texts_that_fail_the_model_become_dead_letters(kafka, faulty):
    texts = distinct_texts(60)
    texts[7], texts[40] = "private words RAISE", "private words NAN"
    with Rig(kafka, triton__url=faulty.address) as rig:
        rig.send_texts(texts)
        worker = rig.worker(log_level="DEBUG")
        rig.wait_until_committed()
        assert {verdict["id"] for verdict in rig.verdicts()} == set(range(60)) - {7, 40}
        assert [DeadLetter.read(r).reason for r in rig.read(rig.dead)] == ["model_failed"] * 2
        assert worker.metric("dead_letters_total", reason="model_failed") == 2
        assert "private" not in worker.log_text()


@pytest.mark.parametrize("fault", ["all-nan", "out-of-memory"])
def test_a_broken_model_pauses_the_stream_and_blames_no_record(kafka, faulty, fault):
    with Rig(kafka, triton__url=faulty.address, batch__max_records=10) as rig:
        worker = rig.worker().ready()
        with switched_on(faulty, fault):
            rig.send_texts(distinct_texts(200))
            eventually(lambda: worker.metric("paused") and worker.metric("lag_records") == 200)
            assert worker.metric("oldest_record_age_seconds") > 0
            assert worker.passes("healthz")
            assert not worker.passes("readyz")
        assert_all_moderated(rig, 200)
        assert worker.passes("readyz")


def test_a_model_slower_than_the_deadline_still_finishes(kafka, faulty):
    with Rig(kafka, 1, triton__url=faulty.address, triton__timeout_seconds=1) as rig:
        rig.send_texts(distinct_texts(20))
        with switched_on(faulty, "slow"):
            worker = rig.worker()
            assert_all_moderated(rig, 20)
        assert worker.metric("dependency_errors_total", dependency="model") > 0


def test_two_tritons_share_the_load_and_either_may_break_hang_or_die(kafka, triton, faulty):
    url = f"ipv4:{triton.address},{faulty.address}"
    with Rig(kafka, triton__url=url, triton__timeout_seconds=1, batch__max_records=10) as rig:
        rig.worker().ready()

        def scored():
            return [metric(each.metrics_port, "nv_inference_count") for each in (triton, faulty)]

        before = scored()
        rig.send_texts(distinct_texts(400, seed=0))
        assert_all_moderated(rig, 400)
        assert all(now - then > 100 for now, then in zip(scored(), before, strict=True))

        with switched_on(faulty, "out-of-memory"):
            rig.send_texts(distinct_texts(200, seed=1))
            assert_all_moderated(rig, 600)

        faulty.pause()
        rig.send_texts(distinct_texts(200, seed=2))
        assert_all_moderated(rig, 800)
        faulty.resume()

        rig.send_texts(distinct_texts(600, seed=3))
        faulty.kill()
        assert_all_moderated(rig, 1400)


def test_the_stream_carries_on_when_redis_holds_garbage_fills_up_or_hangs(kafka, triton, services):
    redis = services.redis()
    client = services.enter_context(Redis.from_url(redis.url))
    rig = services.enter_context(Rig(kafka, triton__url=triton.address, redis__url=redis.url))
    worker = rig.worker()
    texts = distinct_texts(60)
    rig.send_texts(texts)
    rig.wait_until_committed()

    for number, key in enumerate(client.keys("modstream:*:*")):
        client.delete(key)
        if number % 3:
            client.set(key, b"\0" * 8 if number % 3 == 1 else b"garbage")
        else:
            client.lpush(key, b"a list")
    rig.send_texts(texts)
    assert_all_moderated(rig, 120)
    expected = [verdict.score for verdict in Moderator().moderate_many(texts)]
    assert all(abs(v["score"] - expected[v["id"]]) < 0.01 for v in rig.verdicts())

    client.config_set("maxmemory-policy", "noeviction")
    client.config_set("maxmemory", 1)
    rig.send_texts(distinct_texts(60, seed=1))
    assert_all_moderated(rig, 180)
    assert not worker.metric("dependency_up", dependency="redis")
    client.config_set("maxmemory", 0)
    eventually(lambda: worker.metric("dependency_up", dependency="redis"))

    redis.pause()
    rig.send_texts(texts)
    assert_all_moderated(rig, 240)
    assert worker.passes("readyz")
    redis.resume()
    eventually(lambda: worker.metric("dependency_up", dependency="redis"))
    hits = worker.metric("cache_lookups_total", result="hit")
    rig.send_texts(texts)
    eventually(lambda: worker.metric("cache_lookups_total", result="hit") == hits + 60)
