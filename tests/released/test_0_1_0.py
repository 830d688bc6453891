"""What release 0.1.0 stored opens whole, and the programs in its docs still run."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness.rig import Rig
from modstream import Moderator
from modstream.engine import Engine
from modstream.json_codec import to_json
from modstream.policy import LivePolicy
from modstream_worker.scoring.triton import TritonScorer
from modstream_worker.settings import TritonSettings
from modstream_worker.telemetry.health import Dependency

STORED = Path(__file__).parent / "0.1.0"
POLICY = STORED / "examples/policy.toml"
ANSWERS = json.loads((STORED / "answers.json").read_bytes())
EXPORTED = "repository/modstream/1/bundle"


def assert_as_released(scorer, bundle):
    """Another processor's integer arithmetic moves the last digits of a score."""
    moderator = Moderator(scorer, POLICY)
    for surface in ("comment", "nickname"):
        verdicts = json.loads(
            to_json(moderator.moderate_many(ANSWERS["texts"], surface, mask=True))
        )
        for verdict, released in zip(verdicts, ANSWERS["bundles"][bundle][surface], strict=True):
            close = {name: pytest.approx(released[name], abs=0.002) for name in ("score", "scores")}
            same = {name: released[name] for name in ("label", "action", "hits", "masked", "model")}
            if any(reason.get("quoted") for reason in verdict["reasons"]):
                same["action"] = "review"  # 0.1.0 blocked a reply for the name that it answers
            assert {name: verdict[name] for name in close | same} == close | same


def run_example(name, **variables):
    code = (STORED / "examples" / f"{name}.py.txt").read_text("utf-8")
    options = {"cwd": STORED, "env": os.environ | variables, "text": True}
    return subprocess.check_output([sys.executable, "-c", code], **options).splitlines()


@pytest.mark.parametrize("bundle", ANSWERS["bundles"])
def test_a_bundle_and_a_policy_give_the_released_verdicts(bundle):
    engine = Engine(STORED / bundle)
    assert_as_released(engine, bundle)
    escalated = engine.score(ANSWERS["texts"]).escalated.tolist()
    assert escalated == ANSWERS["bundles"][bundle]["escalated"]


def test_an_exported_repository_serves_the_released_scores(services, tmp_path):
    triton = services.triton(repository=shutil.copytree(STORED / "repository", tmp_path / "copy"))
    with closing(TritonScorer(TritonSettings(url=triton.address), Dependency("model"))) as scorer:
        assert_as_released(scorer, EXPORTED)


def test_the_python_examples_print_what_their_comments_say():
    assert run_example("readme") == ["sensitive block"]
    masked, harmless, insult = run_example("python")
    assert masked == "block ***** 领优惠券"
    assert harmless.startswith("('normal', 0.")
    assert insult.startswith("('sensitive', ")


def test_a_live_policy_is_made_as_documented():
    scorer = Engine(STORED / EXPORTED)
    with closing(LivePolicy(POLICY, scorer.model)) as policy:
        assert Moderator(scorer, policy).moderate("加微信").action == "block"


def test_the_triton_example_scores_both_texts(triton):
    printed = " ".join(run_example("triton", MODSTREAM_TRITON__URL=triton.address))
    numbers = [float(word) for word in printed.replace("[", " ").replace("]", " ").split()]
    *scores, first_status, second_status = numbers
    assert first_status == second_status == 0
    assert scores[0] > 0.5 > max(scores[len(scores) // 2 :])


def test_dead_letters_are_listed_and_replayed(kafka):
    stored = json.loads((STORED / "dead_letters.json").read_bytes())

    def raw(text):
        return text if text is None else text.encode("latin-1")

    kafka.create_topics(stored["topic"], partitions=1)
    with Rig(kafka, partitions=1, kafka__input_topic=stored["topic"]) as rig:
        for letter in stored["records"]:
            headers = [(name, raw(value)) for name, value in letter["headers"].items()]
            rig.producer.send(rig.dead, raw(letter["value"]), raw(letter["key"]), headers).get(60)
        listed = rig.command("dead-letters", "list", "--values").stdout.splitlines()
        for line, released in zip(listed, stored["listed"], strict=True):
            del released["time"]  # of the record, which this test has just written
            assert released.items() <= json.loads(line).items()

        wanted = [letter for letter in stored["records"] if letter["value"] is not None]
        rig.command("dead-letters", "replay", "--to", str(len(wanted)))
        assert [(r.key, r.value, r.headers) for r in rig.read(stored["topic"])] == [
            (raw(letter["key"]), raw(letter["value"]), [("trace", b"abc")]) for letter in wanted
        ]
