from kafka import TopicPartition

from modstream_worker.kafka.clients import open_consumer
from modstream_worker.settings import KafkaSettings
from tests.rig import Rig
from tests.waiting import eventually


def test_a_fetch_that_lands_just_after_an_empty_look_is_read_by_the_same_poll(kafka):
    settings = KafkaSettings(bootstrap_servers=kafka.address)
    with Rig(kafka, partitions=1) as rig, open_consumer(settings) as consumer:
        partition, fetcher = TopicPartition(rig.input, 0), consumer._fetcher
        rig.send(b"late")
        consumer.assign([partition])
        consumer.position(partition)

        def look_too_early(*_, **__):
            del fetcher.fetched_records
            eventually(lambda: fetcher.send_fetches() or fetcher._completed_fetches)
            eventually(lambda: not fetcher.in_flight_fetches())
            return {}, False

        fetcher.fetched_records = look_too_early
        records, _ = fetcher.fetch_records(timeout_ms=5000)
        assert [record.value for record in records[partition]] == [b"late"]
