import json
import os
import subprocess
import time

import pytest

from harness.http_server import HttpServer
from harness.rig import MODSTREAM, Rig
from modstream import Fields, Moderator
from modstream.failure import Cause
from modstream.json_codec import to_json
from modstream_worker.stream.dead_letters import DeadLetter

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
FIELDS = {"text": ["title", "text", "blocks.*.text"], "keep": ["user.id"]}
SETTINGS = {"input__text_field": ",".join(FIELDS["text"]), "output__keep": "user.id"}
GOOD = [
    *(
        {"id": f"{surface}-{number}", "text": text, "surface": surface}
        for number, text in enumerate(TEXTS)
        for surface in ("comment", "nickname")
    ),
    {"id": 0, "text": "你好", "surface": 7},
    {"id": "", "text": " ", "surface": ""},
    {"id": 2**70, "text": "你好", "surface": None, "user": {"id": [7, {"a": None}]}},
    {"id": {"$oid": "65f0c1"}, "text": "你好", "user": "nobody"},
    {"id": "title alone", "title": "加薇信", "text": None},
    {"id": "blocks", "title": "你好", "blocks": [{"text": "好"}, {}, {"text": "招刷单"}]},
    {"id": "lone block", "blocks": {"text": "加薇信"}},
]
BAD = [
    ({"id": True, "text": "你好"}, Cause.WRONG_TYPE),
    ({"id": 1.5, "text": "你好"}, Cause.WRONG_TYPE),
    ({"id": {"a": 1}, "text": "你好"}, Cause.WRONG_TYPE),
    ({"id": 1, "text": "你好", "surface": ["post"]}, Cause.WRONG_TYPE),
    ({"id": 2, "text": 5}, Cause.WRONG_TYPE),
    ({"id": 3, "text": {"a": "你好"}}, Cause.WRONG_TYPE),
    ({"id": 4, "title": "你好", "blocks": [{"text": ["蠢货"]}]}, Cause.WRONG_TYPE),
    ({"id": 5, "text": None, "blocks": []}, Cause.NO_TEXT),
    ({"id": 6, "title": "a" * 100_001, "text": "b" * 100_000}, Cause.TOO_LONG),
    ([{"text": "你好"}], Cause.WRONG_TYPE),
]
RECORDS = [*GOOD, *(record for record, _ in BAD)]


@pytest.fixture
def policy(tmp_path):
    path = tmp_path / "policy.toml"
    path.write_text(POLICY, encoding="utf-8")
    return path


def json_lines(*arguments, **options):
    result = subprocess.run([*MODSTREAM, *arguments], capture_output=True, **options)
    assert result.returncode in (0, 1), result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def comparable(results, tolerance=None):
    """Without what tells when and where each was made."""
    verdicts = [{k: v for k, v in each.items() if k not in ("time", "source")} for each in results]
    for verdict in verdicts if tolerance else ():
        for part in (verdict, *verdict["reasons"]):
            for key in part.keys() & {"score", "scores"}:
                part[key] = pytest.approx(part[key], abs=tolerance)
    return verdicts


def test_kafka_classify_http_and_python_agree(kafka, redis, triton, policy):
    items = map(Fields(**FIELDS).read, RECORDS)
    python = json.loads(to_json(Moderator(policy=policy).moderate_many(items, mask=True)))

    services = {"policy": policy, "triton__url": triton.address, **SETTINGS}
    with Rig(kafka, partitions=1, output__masked=True, redis__url=redis.url, **services) as rig:
        rig.worker()
        rig.send(*RECORDS)
        rig.wait_until_committed()
        letters = map(DeadLetter.read, rig.read(rig.dead))
        streamed = rig.verdicts() + [{"cause": d.reason, "error": d.detail} for d in letters]
    with HttpServer(**services) as server:
        served = server.moderate(records=RECORDS, mask=True)["results"]
    options = [f"--text-column={path}" for path in FIELDS["text"]] + ["--keep=user.id", "--mask"]
    lines = "\n".join(map(json.dumps, RECORDS)).encode()
    classified = json_lines("classify", "--policy", policy, *options, input=lines)

    verdicts, failures = python[: len(GOOD)], python[len(GOOD) :]
    assert {verdict["action"] for verdict in verdicts} == {"pass", "review", "block"}
    assert [failure["cause"] for failure in failures] == [cause for _, cause in BAD]
    # Triton may run another build of the runtime, which moves the last digits of a score.
    expected = comparable(verdicts, tolerance=0.002)
    for results in (streamed, served, classified):
        assert comparable(results[: len(GOOD)]) == expected
        for failure, wanted in zip(results[len(GOOD) :], failures, strict=True):
            assert failure["cause"] == wanted["cause"]
            assert failure["error"].endswith(wanted["error"])  # a file's starts with its line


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
        assert bad == {"id": 30, "cause": "no_text", "error": "text is missing or null"}
        assert rig.lag() == 5
        assert rig.verdicts() == []
