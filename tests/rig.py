"""Private topics and real `modstream run` processes on a real broker."""

import json
import signal
import sys
import time
import urllib.error
import urllib.request
import uuid
from contextlib import ExitStack
from functools import cached_property

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from modstream_worker.stack.sandbox import Sandbox
from modstream_worker.stack.service import HOST, free_port

MODSTREAM = (sys.executable, "-c", "from modstream_worker.cli import main; exit(main())")
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value


def scrape(port):
    """Every sample that a Prometheus endpoint serves."""
    with _DIRECT.open(f"http://{HOST}:{port}/metrics", timeout=10) as response:
        families = text_string_to_metric_families(response.read().decode())
        return [sample for family in families for sample in family.samples]


def metric(port, name, **labels):
    samples = [sample for sample in scrape(port) if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def variables(**settings):
    return {f"MODSTREAM_{name.upper()}": str(value) for name, value in settings.items()}


class WorkerProcess(Sandbox):
    def __init__(self, environment, program=MODSTREAM):
        super().__init__("worker")
        self.port = free_port()
        self.spawn([*program, "run"], environment | variables(metrics__port=self.port))

    def metric(self, name, **labels):
        return metric(self.port, f"modstream_{name}", **labels)

    def passes(self, probe):
        assert self.alive(), self.log_text()
        try:
            return _DIRECT.open(f"http://{HOST}:{self.port}/{probe}", timeout=10).status == 200
        except urllib.error.URLError:
            return False

    def ready(self):
        eventually(lambda: self.passes("readyz"))
        return self

    def exit_status(self, seconds=30):
        eventually(lambda: not self.alive(), seconds)
        return self.wait()

    def stop(self):
        self.send_signal(signal.SIGTERM)
        assert self.exit_status() == 0, self.log_text()


class Rig(ExitStack):
    """Keyword arguments are settings, as in `triton__url=...`."""

    def __init__(self, kafka, partitions=4, output_config=(), **settings):
        super().__init__()
        self.kafka = kafka
        self.name = self.input = f"texts-{uuid.uuid4().hex[:8]}"
        self.output, self.dead = f"{self.name}.verdicts", f"{self.name}.dead"
        kafka.create_topics(
            self.input, partitions=partitions, config={"max.message.bytes": "9000000"}
        )
        kafka.create_topics(
            self.output, self.dead, partitions=partitions, config=dict(output_config)
        )
        self.environment = variables(
            kafka__bootstrap_servers=kafka.address,
            kafka__input_topic=self.input,
            kafka__output_topic=self.output,
            kafka__dead_letter_topic=self.dead,
            kafka__group_id=self.name,
        ) | variables(**settings)

    def worker(self, program=MODSTREAM, **settings):
        return self.enter_context(WorkerProcess(self.environment | variables(**settings), program))

    def client(self, kind, **options):
        return kind(bootstrap_servers=self.kafka.address, reconnect_backoff_max_ms=500, **options)

    def open_producer(self, **options):
        producer = self.client(
            KafkaProducer, max_request_size=9_000_000, metrics_enabled=False, **options
        )
        self.callback(producer.close, timeout=5)
        return producer

    @cached_property
    def producer(self):
        return self.open_producer(batch_size=200_000, linger_ms=5)

    def send(self, *values, **options):
        """Bytes and None go as they are, and anything else as JSON."""
        encoded = [v if isinstance(v, bytes | None) else json.dumps(v).encode() for v in values]
        futures = [self.producer.send(self.input, value, **options) for value in encoded]
        return [future.get(timeout=60) for future in futures]

    def send_texts(self, texts):
        return self.send(*({"id": number, "text": text} for number, text in enumerate(texts)))

    def read(self, topic):
        """All that is committed to a topic by now, each partition in order."""
        with self._reader() as consumer:
            ends = self._ends(consumer, topic)
            consumer.assign(list(ends))
            records = []
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                for found in consumer.poll(50, max_records=10_000).values():
                    records += found
            return records

    def verdicts(self):
        return [json.loads(record.value) for record in self.read(self.output)]

    def lag(self):
        """Input offsets that the group has not committed."""
        with self._reader(group_id=self.name) as consumer:
            ends = self._ends(consumer, self.input)
            return sum(end - (consumer.committed(each) or 0) for each, end in ends.items())

    def wait_until_committed(self, seconds=60):
        eventually(lambda: self.lag() == 0, seconds)

    def _reader(self, **options):
        return self.client(
            KafkaConsumer,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            metrics_enabled=False,
            fetch_max_wait_ms=20,
            **options,
        )

    @staticmethod
    def _ends(consumer, topic):
        numbers = consumer.partitions_for_topic(topic)
        return consumer.end_offsets([TopicPartition(topic, number) for number in numbers])
