"""From real Kafka into the queue and back out, whatever goes missing or is killed on the way."""

import json
from contextlib import suppress
from http.client import HTTPException
from threading import Event, Thread

import pytest
from kafka import KafkaAdminClient, TopicPartition

from harness.rig import Rig, metric
from harness.waiting import eventually
from modstream_worker.stack.service import free_port
from tests.review.support import decisions, publish, start_console, verdict


def post(number):
    return None, json.dumps({"id": number, "text": f"text {number}"}).encode(), []


def test_every_topic_is_read_and_a_missing_text_is_said_to_be_missing(kafka):
    with Rig(kafka, partitions=1) as rig:
        second, doubtful, port = f"{rig.name}.second", f"{rig.name}.review", free_port()
        kafka.create_topics(second, doubtful, partitions=1)
        rig.write([post(number) for number in range(9000)])
        with rig.client(KafkaAdminClient) as admin:
            admin.delete_records({TopicPartition(rig.input, 0): 3})
        blocks = {"id": "b", "blocks": [{"text": "第一段"}, {"text": "第二段"}]}
        rig.producer.send(second, json.dumps(blocks).encode()).get(60)

        def of(number, *action, **fields):
            return verdict(number, *action, **{"topic": rig.input} | fields)

        released = {"id": 8, "action": "review", "source": of(8)["source"]}  # as 0.1.0 wrote them
        publish(rig, [of(5, "pass"), of(2, "pass"), {"id": "no verdict"}, None])
        publish(
            rig, [of(0), of(1, text="echoed"), of(4), of(4), of(8999), released], doubtful, b"k"
        )
        publish(rig, [of(9500), of(6, id="other"), of(7, topic="elsewhere")], doubtful)
        publish(rig, [of(0, id="b", topic=second)], doubtful)
        console = start_console(
            rig,
            kafka__input_topic=f"{rig.input},{second}",
            kafka__review_topic=doubtful,
            input__text_field="text,blocks.*.text",
            review__sample_share=1,
            review__metrics_port=port,
        )
        console.wait_for(10)
        items = {each["verdict"]["id"]: each for each in console.ask("/v1/queue")["items"]}
        assert {name: each["missing"] or each["text"] for name, each in items.items()} == {
            **{number: {"text": f"text {number}"} for number in (4, 5, 8, 8999)},
            "b": {"blocks.0.text": "第一段", "blocks.1.text": "第二段"},
            1: "echoed",
            0: "gone",
            9500: "gone",
            "other": "unreadable",
            7: "unreadable",
        }
        for result, count in {"not_a_verdict": 2, "sample_without_text": 1}.items():
            eventually(
                lambda r=result, n=count: metric(port, "modstream_review_intake", result=r) == n
            )

        console.ask("/v1/decisions", {"item": items[4]["item"], "action": "block"})
        [record] = eventually(lambda: rig.read(rig.decisions))
        decision = json.loads(record.value)
        assert record.key == b"k"
        assert decision.pop("time").endswith("Z")
        assert decision == {
            "id": 4,
            "source": {"topic": rig.input, "partition": 0, "offset": 4},
            "action": "block",
            "category": "ads",
            "reviewer": "local",
        }
        assert "text 4" not in console.log_text()


def test_killing_the_console_loses_no_item_and_no_decision(kafka, database_url):
    total, acknowledged, stopping = 6000, {}, Event()
    with Rig(kafka, partitions=1) as rig:
        rig.write([post(number) for number in range(total)])
        console = start_console(rig, database_url)

        def stream():
            for start in range(0, total, 20):
                publish(rig, (verdict(n, topic=rig.input) for n in range(start, start + 20)))
                stopping.wait(0.05)

        def review():
            while not stopping.wait(0.01):
                with suppress(OSError, ValueError, HTTPException):
                    for item in console.ask("/v1/queue?limit=5")["items"]:
                        for action in ("pass", "block"):  # the second changes the first
                            console.ask("/v1/decisions", {"item": item["item"], "action": action})
                        acknowledged[item["verdict"]["id"]] = item["text"]

        threads = [Thread(target=stream), Thread(target=review)]
        for thread in threads:
            thread.start()
        try:
            for _ in range(2):
                enough = len(acknowledged) + 20
                eventually(lambda enough=enough: len(acknowledged) > enough, 120)
                console.kill()
                console.start()
        finally:
            stopping.set()
            for thread in threads:
                thread.join()

        def each_post_is_waiting_or_published():
            decided = {each["id"] for each in decisions(rig)}
            backlog = console.ask("/v1/backlog")
            return not backlog["unpublished"] and backlog["waiting"] + len(decided) == total

        eventually(each_post_is_waiting_or_published, 120)
        latest = {each["id"]: each["action"] for each in decisions(rig)}
        assert {latest[number] for number in acknowledged} == {"block"}
        assert all(text == f"text {number}" for number, text in acknowledged.items())


@pytest.mark.slow
def test_decisions_wait_out_a_broker_that_is_down_and_a_kill_meanwhile(services, postgres):
    kafka = services.kafka()
    with Rig(kafka, partitions=1) as rig:
        rig.write([post(0), post(1)])
        publish(rig, [verdict(0, topic=rig.input)])
        console = start_console(rig, postgres.new_database())
        console.wait_for(1)
        [broker] = kafka.brokers
        broker.pause()
        [item] = console.ask("/v1/queue")["items"]
        console.ask("/v1/decisions", {"item": item["item"], "action": "pass"})
        console.kill()
        broker.kill()  # with whatever was sent to it still unread
        broker.start()
        console.start()
        assert eventually(lambda: decisions(rig))[0]["id"] == 0

        postgres.kill()
        publish(rig, [verdict(1, topic=rig.input)])
        eventually(lambda: "intake is down" in console.log_text())
        postgres.start()
        console.wait_for(1)
