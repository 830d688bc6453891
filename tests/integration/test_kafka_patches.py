"""Each patch in kafka/compat, beside the fault in kafka-python that it is there for.

When a `library` case fails, the library has been mended: remove that patch and its test.
"""

import gzip
import random
import socket
import ssl
import threading
from contextlib import ExitStack, closing, suppress
from unittest.mock import Mock

import pytest
import trustme
from kafka import KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.selector import NetworkSelector
from kafka.net.transport import KafkaTCPTransport
from kafka.producer.transaction_manager import TransactionalRequestResult
from kafka.protocol.metadata import MetadataResponse
from kafka.record import MemoryRecords, MemoryRecordsBuilder, default_records

from harness.rig import Rig
from harness.waiting import eventually
from modstream_worker.kafka.compat import producer as producer_module
from modstream_worker.kafka.compat import record_limits
from modstream_worker.kafka.compat.consumer import Consumer
from modstream_worker.kafka.compat.network_client import ProducerNetworkClient
from modstream_worker.kafka.compat.producer import Producer, pack
from modstream_worker.kafka.compat.transports import PlainTransport
from modstream_worker.stack.service import HOST

REAL, SILENT, BOOTSTRAP = 1, 99, "bootstrap-0"


@pytest.fixture(params=[False, True], ids=["library", "patched"])
def patched(request):
    return request.param


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def server(cleanup):
    """Connections to it open, and get no answer."""
    return cleanup.enter_context(socket.create_server((HOST, 0)))


@pytest.fixture
def silent(server):
    return "{}:{}".format(*server.getsockname())


@pytest.fixture
def network(patched, cleanup):
    def open_network(*addresses, **config):
        kind = ProducerNetworkClient if patched else KafkaNetClient
        return cleanup.enter_context(closing(kind(bootstrap_servers=addresses, **config)))

    return open_network


@pytest.fixture
def two_brokers(network, kafka, server):
    """A client that is connected to a real broker, and also knows of a silent one."""
    client = network(kafka.address)
    client.check_version(REAL, 30_000)
    broker = MetadataResponse.MetadataResponseBroker(SILENT, *server.getsockname(), None)
    client.cluster._brokers[SILENT] = broker
    return client


@pytest.fixture
def rig(kafka, cleanup):
    return cleanup.enter_context(Rig(kafka, 2, {"max.message.bytes": "2000"}))


@pytest.fixture
def consumer(patched, rig, cleanup):
    kind = Consumer if patched else KafkaConsumer
    opened = kind(bootstrap_servers=rig.kafka.address, auto_offset_reset="earliest")
    cleanup.enter_context(opened).assign([TopicPartition(rig.input, 0)])
    return opened


@pytest.fixture
def producer(patched, rig, cleanup):
    kind = Producer if patched else KafkaProducer
    opened = kind(bootstrap_servers=rig.kafka.address, transactional_id=rig.name)
    cleanup.callback(error_from, opened.close, timeout=0)
    opened.init_transactions()
    opened.begin_transaction()
    return opened


def error_from(action, *arguments, **options):
    try:
        action(*arguments, **options)
    except Exception as error:
        return type(error)
    return None


def returns(action, patched):
    """The library's wait is watched for a moment only, since it never ends."""
    thread = threading.Thread(target=error_from, args=[action], daemon=True)
    thread.start()
    thread.join(30 if patched else 0.5)
    return not thread.is_alive()


def test_a_silent_bootstrap_address_does_not_hide_the_others(
    patched, network, silent, kafka, monkeypatch
):
    monkeypatch.setattr(random, "shuffle", Mock())
    monkeypatch.setattr(random, "choice", lambda choices: choices[0])
    error = error_from(network(silent, kafka.address).check_version, None, 9000 if patched else 600)
    assert error is (None if patched else errors.KafkaTimeoutError)


def test_a_refused_certificate_is_not_reported_as_a_timeout(patched, network, server, silent):
    def answer():
        while server.fileno() >= 0:
            with suppress(OSError):
                context.wrap_socket(server.accept()[0], server_side=True)

    server.settimeout(0.1)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert(HOST).configure_cert(context)
    threading.Thread(target=answer, daemon=True).start()
    client = network(silent, security_protocol="SSL", ssl_context=ssl.create_default_context())
    error = error_from(client.check_version, None, 9000 if patched else 600)
    assert error is (ssl.SSLCertVerificationError if patched else errors.KafkaTimeoutError)


def test_a_tls_handshake_times_out(patched, network, silent):
    client = network(silent, security_protocol="SSL", ssl_context=ssl.create_default_context())
    connection = client._manager.get_connection(BOOTSTRAP, timeout_ms=100)
    client.poll(1000, connection.init_future)
    assert connection.init_future.failed() == patched


def test_a_broker_that_accepts_a_socket_and_says_nothing_counts_as_failed(patched, network, silent):
    client = network(silent, reconnect_backoff_ms=30_000)
    connection = client._manager.get_connection(BOOTSTRAP, timeout_ms=100)
    client.poll(30_000, connection.init_future)
    client.poll(0)
    assert connection.init_future.failed()
    assert bool(client._manager.connection_delay(BOOTSTRAP)) == patched


def test_a_broker_that_answers_is_asked_before_one_that_never_has(patched, two_brokers):
    two_brokers.send(REAL, two_brokers.cluster.metadata_request())  # as a fetch is always under way
    assert two_brokers.least_loaded_node() == (REAL if patched else SILENT)


def test_a_silent_broker_does_not_keep_metadata_from_being_refreshed(patched, two_brokers):
    refresh = two_brokers._manager.call_soon(two_brokers.cluster.refresh_metadata, SILENT)
    two_brokers.poll(2500, refresh)
    assert refresh.is_done == patched


def test_requests_to_a_broker_end_when_it_leaves_the_cluster(patched, two_brokers):
    request = two_brokers.send(SILENT, two_brokers.cluster.metadata_request())
    two_brokers._manager.run(two_brokers.cluster.refresh_metadata, REAL)
    assert request.failed() == patched


def test_the_sender_is_told_that_a_broker_is_not_ready(patched, two_brokers):
    error = error_from(two_brokers.await_ready, SILENT, timeout_ms=10)
    assert error is (None if patched else errors.KafkaConnectionError)


def test_the_sender_sleeps_while_it_connects(patched, two_brokers):
    two_brokers.maybe_connect(SILENT)
    assert bool(two_brokers.connection_delay(SILENT)) == patched


def test_bytes_that_come_with_a_disconnect_are_read(patched, cleanup):
    net, protocol = cleanup.enter_context(closing(NetworkSelector())), Mock()
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    with theirs:
        theirs.sendall(b"refused")
    transport = (PlainTransport if patched else KafkaTCPTransport)(net, ours)
    transport.set_protocol(protocol)
    transport.resume_reading()
    eventually(lambda: net.poll(10) or protocol.connection_lost.called)
    assert protocol.data_received.called == patched


def test_a_fetch_that_lands_just_after_an_empty_look_is_read_by_the_same_poll(
    patched, rig, consumer
):
    rig.send(b"late", partition=0)
    consumer.position(*consumer.assignment())
    fetcher = consumer._fetcher

    def look_too_early(*_, **__):
        del fetcher.fetched_records
        eventually(lambda: fetcher.send_fetches() or fetcher._completed_fetches)
        eventually(lambda: not fetcher.in_flight_fetches())
        return {}, False

    fetcher.fetched_records = look_too_early
    records, _ = fetcher.fetch_records(timeout_ms=5000)
    assert bool(records) == patched


def test_a_partition_without_a_leader_is_not_left_out_of_an_answer(patched, rig, consumer):
    partitions = [TopicPartition(rig.input, number) for number in range(2)]
    consumer.end_offsets(partitions)
    leader_of = consumer._cluster.leader_for_partition
    consumer._cluster.leader_for_partition = lambda each: -1 if each.partition else leader_of(each)
    error = error_from(consumer.end_offsets, partitions, 1000)
    assert error is (errors.KafkaTimeoutError if patched else KeyError)


def test_a_poll_is_bounded_in_bytes(patched, rig, consumer):
    rig.write([(None, bytes(2000), [])] * 100)
    [records] = eventually(lambda: consumer.poll(100, max_records=50)).values()
    assert (len(records) < 50) == patched


class NotUtf8(str):
    def encode(self, *_):
        return b"caf\xe9"


def first_record(patched, value=b"hi", headers=()):
    builder = MemoryRecordsBuilder(2, default_records.DefaultRecordBatch.CODEC_GZIP, 1 << 20)
    builder.append(1, bytes(100), value, list(headers))
    builder.close()
    batches = MemoryRecords(builder.buffer())
    return next(iter((record_limits.BoundedBatches(batches) if patched else batches).next_batch()))


def test_a_batch_is_not_expanded_past_the_limit(patched, monkeypatch):
    monkeypatch.setattr(record_limits, "MAX_EXPANDED_BYTES", 1000)
    assert (first_record(patched, bytes(2000)).value != bytes(2000)) == patched


def test_headers_past_the_limit_are_not_unpacked(patched):
    record = first_record(patched, headers=[("", None)] * (record_limits.MAX_HEADERS + 1))
    assert (record.headers == []) == patched


def test_a_header_name_that_is_not_utf8_does_not_stop_reading(patched):
    error = error_from(first_record, patched, headers=[(NotUtf8(), b"")])
    assert error is (None if patched else errors.CorruptRecordError)


def test_a_batch_that_its_codec_refuses_does_not_stop_reading(patched, monkeypatch):
    monkeypatch.setattr(default_records, "gzip_encode", lambda data: gzip.compress(data) + b"junk")
    assert error_from(first_record, patched) is (None if patched else gzip.BadGzipFile)


def test_a_header_with_a_null_value_can_be_sent(patched, rig, producer):
    headers = [("null", None)]
    if patched:
        producer.partitions_for(rig.input)
        batches = pack(TopicPartition(rig.input, 0), [(None, b"", headers)], 1000)
        assert producer.send_batches([batches])[0].exception(30) is None
    else:
        assert error_from(producer.send, rig.input, b"", headers=headers)


def test_a_batch_that_is_too_large_fails_and_is_not_split(patched, rig):
    with Producer(bootstrap_servers=rig.kafka.address) as producer:
        if not patched:
            del producer._sender._can_split
        producer.partitions_for(rig.output)
        batches = pack(TopicPartition(rig.output, 0), [(None, bytes(1500), [])] * 2, 5000)
        [sent] = producer.send_batches([batches])
        error = error_from(sent.result, 30 if patched else 1)
    assert error is (errors.MessageSizeTooLargeError if patched else TimeoutError)


@pytest.mark.parametrize("step", ["begin_commit", "send_offsets_to_transaction"])
def test_a_transaction_that_hangs_times_out(patched, producer, monkeypatch, cleanup, step):
    monkeypatch.setattr(producer_module, "ACKNOWLEDGE_SECONDS", 0.1)
    monkeypatch.setitem(producer.config, "max_block_ms", 100)
    unanswered = TransactionalRequestResult()
    cleanup.callback(unanswered.done)
    monkeypatch.setattr(producer._transaction_manager, step, lambda *_: unanswered)
    steps = {
        "begin_commit": producer.commit_transaction,
        "send_offsets_to_transaction": lambda: producer.send_offsets_to_transaction({}, "group"),
    }
    assert returns(steps[step], patched) == patched


def test_closing_does_not_wait_for_records_that_cannot_be_sent(patched, rig, producer, cleanup):
    producer._accumulator.muted.add(TopicPartition(rig.input, 0))
    cleanup.callback(producer._sender.force_close)
    producer.send(rig.input, b"", partition=0)
    assert returns(producer.close, patched) == patched
