"""Makes the folder `0.1.0` with that release's own code, and records what the release answered.

In a checkout of 0.1.0, with its environment: `PYTHONPATH=. python /path/to/make_0_1_0.py`.
"""

import json
import random
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from harness.rig import Rig
from modstream import Moderator
from modstream.engine import Engine
from modstream.json_codec import to_json
from modstream_trainer.cli import main
from modstream_worker.stack import Kafka
from tests.trainer import tiny

OUT = Path(__file__).parent / "0.1.0"
TEXTS = [
    *(row["text"] for row in tiny.comments(20, tuple(tiny.WORDS), seed=1)),
    "你這個蠢*貨",
    "Ｈello 今天😀<b>天气</b>不错 https://example.com/a",
    "【你】【是】【蠢】【货】",
    "回复@你是蠢货:很好",
    "今天天气不错，我们去吃饭。" * 20 + "你是蠢货",
    "加 薇❤信 看电影",
    "招刷单，小心刷单诈骗",
    "",
]
BAD_RECORDS = [b"not json", b'{"id": 1}', b'{"text": 5}', '{"text": "你好"}'.encode("gbk"), None]


def train(line):
    assert main(shlex.split(line)) == 0


def make_bundles(scratch):
    # A tenth of the labels are wrong, so that scores stay clear of 0 and 1 and show any change.
    rng, kinds = random.Random(0), tuple(tiny.WORDS)
    rows = tiny.comments(600, kinds)
    for row in rng.sample(rows, 60):
        row |= {"label": 1 - row["label"], "kind": rng.choice(kinds)}
    data = tiny.write_csv(scratch / "data.csv", rows)
    shape = {"hidden_size": 16, "num_hidden_layers": 1}
    encoder = tiny.checkpoint(scratch / "encoder", "bert", "AutoModelForMaskedLM", **shape)
    fit = f"fit {data} --encoder {encoder} --learning-rate 0.005 --filters 4"
    train(f"{fit} --epochs 6 --out {scratch}/full")
    train(f"{fit} --epochs 3 --seed 1 --out {scratch}/small")
    train(f"{fit} --label-column kind --task multi-label --remove-symbols --out {OUT}/multi_label")
    train(f"export {scratch}/full --repository {OUT}/repository")
    stages = f"--small {scratch}/small --full {scratch}/full --agreement 0.95"
    train(f"combine {data} {stages} --out {OUT}/two_stage")


def answers(bundle):
    moderator = Moderator(OUT / bundle, OUT / "examples/policy.toml")
    verdicts = {s: moderator.moderate_many(TEXTS, s, mask=True) for s in ("comment", "nickname")}
    return verdicts | {"escalated": Engine(OUT / bundle).score(TEXTS).escalated.tolist()}


def dead_letters():
    """Keys, values and headers are bytes, written here as Latin-1."""

    def text(value):
        return value if value is None else value.decode("latin-1")

    with Kafka() as kafka, Rig(kafka, partitions=1) as rig:
        rig.worker()
        for number, value in enumerate(BAD_RECORDS):
            rig.send(value, key=f"key-{number}".encode(), headers=[("trace", b"abc")])
        rig.wait_until_committed()
        listed = rig.command("dead-letters", "list", "--values").stdout
        records = [
            {
                "key": text(r.key),
                "value": text(r.value),
                "headers": {n: text(v) for n, v in r.headers},
            }
            for r in rig.read(rig.dead)
        ]
    return {
        "topic": rig.input,
        "records": records,
        "listed": [*map(json.loads, listed.splitlines())],
    }


def save(name, value):
    (OUT / name).write_bytes(to_json(value) + b"\n")


if __name__ == "__main__":
    shutil.rmtree(OUT, ignore_errors=True)
    (OUT / "examples").mkdir(parents=True)
    for name in ("policy.toml", "adverts.txt"):
        shutil.copy(f"examples/{name}", OUT / "examples")
    for page in map(Path, ("README.md", "docs/python.md", "docs/triton.md")):
        [code] = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        (OUT / "examples" / f"{page.stem.lower()}.py.txt").write_text(code, "utf-8")
    with tempfile.TemporaryDirectory() as folder:
        make_bundles(Path(folder))
    bundles = ("repository/modstream/1/bundle", "multi_label", "two_stage")
    save("answers.json", {"texts": TEXTS, "bundles": {name: answers(name) for name in bundles}})
    save("dead_letters.json", dead_letters())
