"""Workers on three brokers, one of which fails."""

import time
from contextlib import ExitStack, contextmanager

import pytest
from kafka.errors import KafkaTimeoutError

from harness.rig import DELIVERIES, Rig
from harness.waiting import eventually
from modstream.errors import ModstreamError
from modstream_worker.kafka.topic_range import TopicRange, open_range
from modstream_worker.settings import KafkaSettings
from tests.models import distinct_texts

pytestmark = pytest.mark.slow

SETTLE_SECONDS = 30
WATCH_SECONDS = 45  # longer than any timeout after which a worker starts over


@pytest.fixture(scope="module")
def cluster(provider):
    with provider.Kafka(brokers=3) as servers:
        yield servers


@pytest.fixture
def rigs(cluster, triton):
    """One for each way of delivering."""
    with ExitStack() as stack:
        yield [
            stack.enter_context(Rig(cluster, 3, triton__url=triton.address, kafka__delivery=each))
            for each in DELIVERIES
        ]


@contextmanager
def silent(broker, rig):
    broker.pause()
    try:
        yield
    finally:
        broker.resume()
        eventually(lambda: rig.is_in_sync("__consumer_offsets"))


def test_a_partition_without_a_leader_holds_up_no_other(cluster, rigs):
    def send_when_leaderless(rig, worker):
        eventually(lambda: rig.leaders(rig.output)[2] is None)
        eventually(lambda: worker.metric("unreadable_partitions") == 1)
        rig.send({"text": "held"}, partition=2)
        rig.send({"text": "flows"}, partition=0)

    good, _, bad = cluster.brokers
    for rig in rigs:  # partition 1 cannot be read, and the outputs of 2 cannot be written
        rig.recreate(rig.input, [good, bad, good])
        rig.recreate(rig.output, [good, good, bad])
    workers = [rig.worker() for rig in rigs]
    for rig, worker in zip(rigs, workers, strict=True):
        worker.ready()
        for number in range(3):
            rig.send({"text": "before"}, partition=number)
        rig.wait_until_committed()

    with silent(bad, rigs[0]):
        for rig, worker in zip(rigs, workers, strict=True):
            send_when_leaderless(rig, worker)
        for rig, worker in zip(rigs, workers, strict=True):
            worker.wait_for_log(f"outputs of {rig.input}:2")
            assert not worker.passes("readyz")
            assert [rig.committed(number) for number in range(3)] == [2, 1, 1]

        settings = KafkaSettings(bootstrap_servers=cluster.address)
        with (
            pytest.raises(ModstreamError, match=KafkaTimeoutError.__name__),
            open_range(settings, rigs[0].input, TopicRange()),
        ):
            pass

    for rig, worker in zip(rigs, workers, strict=True):
        rig.send({"text": "after"}, partition=1)
        rig.wait_until_committed()
        assert len({verdict["id"] for verdict in rig.verdicts()}) == 6
        worker.ready()
        # The gauge follows a periodic probe of each leader, so the records can come back first.
        eventually(lambda worker=worker: worker.metric("unreadable_partitions") == 0, 10)
        assert worker.metric("rebalances_total") == 1


def test_too_few_in_sync_replicas_make_a_worker_unready_and_keep_it_in_its_group(rigs):
    workers = [rig.worker() for rig in rigs]
    for rig, worker in zip(rigs, workers, strict=True):
        rig.require_in_sync_replicas(3)
        worker.ready()
    victim = next(each for each in rig.kafka.brokers if each is not rig.coordinator())
    with silent(victim, rig):
        eventually(lambda: not rig.is_in_sync(rig.output))
        for rig in rigs:
            rig.send_texts(distinct_texts(30))
        eventually(lambda: not any(worker.passes("readyz") for worker in workers))
        for _ in range(WATCH_SECONDS):
            time.sleep(1)
            for worker in workers:
                assert worker.passes("healthz")
                assert worker.metric("dependency_up", dependency="kafka") == 0
    for rig, worker in zip(rigs, workers, strict=True):
        rig.wait_until_committed()
        assert {verdict["id"] for verdict in rig.verdicts()} == set(range(30))
        assert worker.ready().metric("rebalances_total") == 1


@pytest.mark.parametrize("delivery", DELIVERIES)
@pytest.mark.parametrize("moment", ["before they start", "while they run"])
def test_six_workers_settle_and_stay_settled_with_a_silent_broker(
    cluster, triton, delivery, moment
):
    """The silent broker was the coordinator, led partitions, and is a bootstrap address."""

    def serve_every_partition():
        sent = [rig.send({"text": "hi"}, partition=number)[0] for number in range(6)]
        eventually(lambda: all(rig.committed(at.partition) > at.offset for at in sent), 120)

    def settled():
        shares = [each.passes("readyz") and each.partitions() for each in workers]
        return all(shares) and sorted(shares) == [[number] for number in range(6)]

    with Rig(cluster, 6, triton__url=triton.address, kafka__delivery=delivery) as rig:
        rig.lag()  # which makes the cluster choose a coordinator
        workers = [rig.worker() for _ in range(6 if moment == "while they run" else 0)]
        if workers:
            eventually(settled, 120)
            serve_every_partition()
        with silent(rig.coordinator(), rig):
            started = time.monotonic()
            workers = workers or [rig.worker() for _ in range(6)]
            serve_every_partition()
            eventually(settled, 120)
            seconds = time.monotonic() - started
            print(f"{delivery}, silent {moment}: settled in {seconds:.1f} s")
            rebalances = [each.metric("rebalances_total") for each in workers]
            while time.monotonic() < started + seconds + WATCH_SECONDS:
                serve_every_partition()
                assert settled()
                time.sleep(1)
            assert [each.metric("rebalances_total") for each in workers] == rebalances
            assert seconds < SETTLE_SECONDS
