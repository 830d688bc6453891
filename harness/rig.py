"""Private topics and real `modstream run` processes on a real broker."""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.request
import uuid
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType, NewTopic
from kafka.errors import RetriableError
from prometheus_client.parser import text_string_to_metric_families

from harness.waiting import eventually
from modstream.command_line import USAGE_ERROR
from modstream_worker.kafka.clients import connect, open_consumer
from modstream_worker.kafka.compat.network_client import NetworkClient, ProducerNetworkClient
from modstream_worker.kafka.producer import BulkProducer
from modstream_worker.kafka.topics import Topic
from modstream_worker.settings import KafkaSettings
from modstream_worker.stack.sandbox import Sandbox
from modstream_worker.stack.service import HOST, free_port

MODSTREAM = (sys.executable, "-c", "from modstream_worker.cli import main; exit(main())")
DELIVERIES = ("at-least-once", "exactly-once")
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def scrape(port):
    """Every sample that a Prometheus endpoint serves."""
    with _DIRECT.open(f"http://{HOST}:{port}/metrics", timeout=10) as response:
        families = text_string_to_metric_families(response.read().decode())
        return [sample for family in families for sample in family.samples]


def metric(port, name, **labels):
    """The sum of the samples with these labels. The parser adds `_total` to Triton's counters."""
    samples = [sample for sample in scrape(port) if sample.name in (name, f"{name}_total")]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def variables(**settings):
    return {f"MODSTREAM_{name.upper()}": str(value) for name, value in settings.items()}


def _despite_failing_brokers(ask, *arguments):
    def answer():
        with suppress(RetriableError):
            return [ask(*arguments)]

    return eventually(answer)[0]


class WorkerProcess(Sandbox):
    def __init__(self, environment, program=MODSTREAM):
        super().__init__("worker")
        self.port = free_port()
        self.spawn([*program, "run"], environment | variables(metrics__port=self.port))

    def metric(self, name, **labels):
        return metric(self.port, f"modstream_{name}", **labels)

    def partitions(self):
        """The numbers of those that it serves."""
        lags = (each for each in scrape(self.port) if each.name == "modstream_lag_records")
        return sorted(int(each.labels["partition"]) for each in lags)

    def peak_megabytes(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000

    def passes(self, probe):
        assert self.alive(), self.log_text()
        try:
            return _DIRECT.open(f"http://{HOST}:{self.port}/{probe}", timeout=10).status == 200
        except urllib.error.URLError:
            return False

    def ready(self):
        eventually(lambda: self.passes("readyz"))
        return self

    def wait_for_log(self, words):
        eventually(lambda: words in self.log_text())

    def exit_status(self, seconds=30):
        eventually(lambda: not self.alive(), seconds)
        return self.wait()

    def refusal(self):
        """The line with which the worker gave up."""
        assert self.exit_status() == USAGE_ERROR, self.log_text()
        return self.log_text().splitlines()[-1]

    def freeze(self):
        self.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.send_signal(signal.SIGCONT)

    def stop(self):
        self.send_signal(signal.SIGTERM)
        assert self.exit_status() == 0, self.log_text()


class Rig(ExitStack):
    """Keyword arguments are settings, as in `triton__url=...`."""

    def __init__(self, kafka, partitions=4, output_config=(), **settings):
        super().__init__()
        self.kafka = kafka
        self._client_settings = KafkaSettings(bootstrap_servers=kafka.address)
        self._partitions = partitions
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

    def command(self, *words, status=0, **settings):
        environment = os.environ | self.environment | variables(**settings)
        done = subprocess.run(
            [*MODSTREAM, *words], env=environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stderr
        return done

    def client(self, kind, network=NetworkClient, **options):
        """Connects as a worker does, so that a silent broker holds up no test."""
        return connect(kind, self._client_settings, network, **options)

    @cached_property
    def admin(self):
        return self.enter_context(self.client(KafkaAdminClient))

    def open_producer(self, **options):
        producer = self.client(
            KafkaProducer,
            ProducerNetworkClient,
            max_request_size=100_000_000,
            metrics_enabled=False,
            **options,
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

    def write(self, messages):
        """Far cheaper than `send`: (key, value, headers), dealt out over the partitions."""
        topic = Topic(self.input, self._partitions, max_bytes=200_000)
        hands = range(self._partitions)
        self._bulk_producer.write((topic, n, messages[n :: self._partitions]) for n in hands)

    @cached_property
    def _bulk_producer(self):
        return self.enter_context(BulkProducer.open(self._client_settings))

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

    def count(self, topic):
        """The offsets that a topic has used, which is cheaper to ask than `read`."""
        return sum(self._ends(self.group_reader, topic).values())

    def verdicts(self):
        return [json.loads(record.value) for record in self.read(self.output)]

    def lag(self):
        """Input offsets that the group has not committed."""
        ends = self._ends(self.group_reader, self.input)
        return sum(abs(end - self.committed(each.partition)) for each, end in ends.items())

    def committed(self, number):
        return self.group_reader.committed(TopicPartition(self.input, number)) or 0

    def leaders(self, topic):
        """Each partition's broker, or None."""
        brokers = {broker.node_id: broker for broker in self.kafka.brokers}
        partitions = self._describe(topic)
        return {each["partition_index"]: brokers.get(each["leader_id"]) for each in partitions}

    def is_in_sync(self, topic):
        partitions = self._describe(topic)
        return all(len(each["isr_nodes"]) == len(each["replica_nodes"]) for each in partitions)

    def _describe(self, topic):
        return _despite_failing_brokers(self.admin.describe_topics, [topic])[0]["partitions"]

    def recreate(self, topic, brokers=()):
        """With `brokers`, one partition on each of them, and no replicas."""
        self.admin.delete_topics([topic])
        placed = {number: [broker.node_id] for number, broker in enumerate(brokers)}
        self.admin.create_topics([NewTopic(topic, -1 if placed else self._partitions, -1, placed)])
        eventually(lambda: self.leaders(topic))

    def coordinator(self):
        """The broker that holds the stack's one partition of group offsets."""
        return eventually(lambda: self.leaders("__consumer_offsets")[0])

    def require_in_sync_replicas(self, count):
        config = {"min.insync.replicas": str(count)}
        resource = ConfigResource(ConfigResourceType.TOPIC, self.output, config)
        _despite_failing_brokers(self.admin.alter_configs, [resource])

    @cached_property
    def group_reader(self):
        return self.enter_context(open_consumer(self._client_settings, group_id=self.name))

    def wait_until_committed(self, seconds=60):
        eventually(lambda: self.lag() == 0, seconds)

    def wait_until_caught_up(self, seconds):
        """Until what has been sent by now is committed; more may be sent meanwhile."""
        ends = self._ends(self.group_reader, self.input).items()
        eventually(lambda: all(self.committed(at.partition) >= end for at, end in ends), seconds)

    def _reader(self):
        """The library's own, which shares no parsing with the worker."""
        return self.client(
            KafkaConsumer,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            metrics_enabled=False,
            fetch_max_wait_ms=20,
        )

    @staticmethod
    def _ends(consumer, topic):
        numbers = _despite_failing_brokers(consumer.partitions_for_topic, topic)
        partitions = [TopicPartition(topic, number) for number in numbers]
        return _despite_failing_brokers(consumer.end_offsets, partitions)
