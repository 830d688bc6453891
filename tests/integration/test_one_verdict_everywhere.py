import json
import os
import subprocess
import time

import pytest

from modstream import Moderator
from modstream.json_codec import to_json
from tests.http_server import HttpServer
from tests.rig import MODSTREAM, Rig

POLICY = """
deny = ["加薇信"]
review = ["刷单"]
allow = ["刷单诈骗"]
[surfaces.nickname]
review_at = 0.000001
block_at = 0.3
"""
TEXTS = [
    "今天天气不错",
    "你這個蠢*貨，滚出去",
    "😀请加 薇❤信",
    "招刷单，小心刷单诈骗",
    "周末去了图书馆，借了几本小说。" * 100 + "你这个白痴",
    "a\udc00b\0",
    "",
]
RECORDS = [
    {"id": f"{surface}-{number}", "text": text, "surface": surface}
    for number, text in enumerate(TEXTS)
    for surface in ("comment", "nickname")
]


@pytest.fixture
def policy(tmp_path):
    path = tmp_path / "policy.toml"
    path.write_text(POLICY, encoding="utf-8")
    return path


def json_lines(*arguments, **options):
    result = subprocess.run([*MODSTREAM, *arguments], capture_output=True, **options)
    assert result.returncode in (0, 1), result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_kafka_classify_http_and_python_agree(kafka, redis, triton, policy):
    moderator = Moderator(policy=policy)
    python = [
        json.loads(to_json(moderator.moderate(record["text"], record["surface"], mask=True)))
        | {"id": record["id"]}
        for record in RECORDS
    ]
    assert {verdict["action"] for verdict in python} == {"pass", "review", "block"}

    services = {"policy": policy, "triton__url": triton.address, "redis__url": redis.url}
    with Rig(kafka, partitions=1, output__masked=True, **services) as rig:
        rig.worker()
        rig.send(*RECORDS)
        rig.wait_until_committed()
        streamed = [{k: v for k, v in each.items() if k != "source"} for each in rig.verdicts()]
    with HttpServer(policy=policy, triton__url=triton.address) as server:
        served = server.moderate(texts=RECORDS, mask=True)["results"]
    lines = "\n".join(map(json.dumps, RECORDS)).encode()
    classified = json_lines("classify", "--policy", policy, "--mask", input=lines)

    # Triton may run another build of the runtime, which moves the last digits of a score.
    expected = [
        each | {key: pytest.approx(each[key], abs=0.002) for key in ("score", "scores")}
        for each in python
    ]
    assert streamed == expected
    assert served == expected
    assert classified == python


def test_compare_reads_a_range_of_a_topic_and_leaves_the_group_alone(kafka, policy):
    with Rig(kafka, partitions=1) as rig:
        now = int(time.time() * 1000)
        for minutes, text in {
            50: "加薇信",
            40: "加薇信",
            30: None,
            20: "你好",
            10: "加薇信",
        }.items():
            rig.send({"id": minutes, "text": text}, timestamp_ms=now - minutes * 60_000)
        span = "--from", "45m", "--to", "15m"
        arguments = "compare", "--topic", rig.input, "--new-policy", policy, *span
        flip, bad = json_lines(*arguments, env=os.environ | rig.environment)
        assert (flip["id"], flip["after"]["action"]) == (40, "block")
        assert bad == {"id": f"{rig.input}:0:2", "error": "text is missing or null"}
        assert rig.lag() == 5
        assert rig.verdicts() == []
