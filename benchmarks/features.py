"""Each feature through each interface, on chat, forum posts and long posts, at two sizes."""

import csv
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import openpyxl
import pyarrow
import pyarrow.parquet

from benchmarks.formats import FORMATS, writer_and_settings
from benchmarks.measuring import PROGRAM, command_seconds, print_table, timed
from benchmarks.review import newest
from benchmarks.texts import distinct
from harness.http_server import HttpServer
from harness.rig import Rig, variables
from modstream import Fields, Moderator, Verdict
from modstream.cost import within_budget
from modstream.json_codec import to_json
from modstream_worker.review.database import Database
from modstream_worker.stack import Kafka, Triton, running
from modstream_worker.stack.registry import Registry
from modstream_worker.stack.sandbox import Sandbox

USUAL_CHARACTERS = 10_000  # in one call, file, request or backlog
CHAT_CHARACTERS, LONG_CHARACTERS, TITLE_CHARACTERS = 20, 2_000, 6
POLL_SECONDS = 0.01
POLICY = Path(__file__).parents[1] / "examples/policy.toml"

Post = dict[str, Any]
Timer = Callable[[list[Post]], float]  # the seconds that these posts take
Way = Callable[["Feature"], AbstractContextManager[Timer]]


class Feature(NamedTuple):
    fields: tuple[str, ...] = ("text",)
    policy: Path | None = None
    explain: bool = False

    def post(self, number: int, text: str) -> Post:
        cut = min(TITLE_CHARACTERS, len(text) // 2)
        parts = [text] if len(self.fields) == 1 else [text[:cut], text[cut:]]
        return {"id": number} | dict(zip(self.fields, parts, strict=True))

    @property
    def settings(self) -> dict[str, object]:
        policy = {"policy": self.policy} if self.policy else {}
        return {"input__text_field": ",".join(self.fields)} | policy


PLAIN = Feature()
FEATURES = {
    "plain": PLAIN,
    "two fields": Feature(fields=("title", "body")),
    "rules": Feature(policy=POLICY),
    "explained": Feature(explain=True),
}


def kinds_of_text(posts: Sequence[str]) -> dict[str, list[str]]:
    """Each from its own third of the posts, so that none finds another's scores in a cache."""
    clauses = re.split(r"[\s，。！？,]+", "\n".join(posts[::3]))
    joined = "\n".join(posts[2::3])
    starts = range(0, len(joined), LONG_CHARACTERS)
    return {
        "Chat": distinct(clause[:CHAT_CHARACTERS] for clause in clauses),
        "Forum": distinct(posts[1::3]),
        "Long": [joined[start : start + LONG_CHARACTERS] for start in starts],
    }


@contextmanager
def in_python(feature: Feature) -> Iterator[Timer]:
    moderator, fields = Moderator(policy=feature.policy), Fields(feature.fields)

    def moderate(posts: list[Post]) -> None:
        results = moderator.moderate_many(map(fields.read, posts), explain=feature.explain)
        _require(all(isinstance(result, Verdict) for result in results))

    yield lambda posts: timed(moderate, posts)[1]


@contextmanager
def in_a_file(suffix: str, feature: Feature) -> Iterator[Timer]:
    options = [f"--text-column={name}" for name in feature.fields]
    options += ["--explain"] * feature.explain + [f"--policy={feature.policy}"] * bool(
        feature.policy
    )
    with TemporaryDirectory() as scratch:
        file = Path(scratch, f"posts.{suffix}")

        def seconds(posts: list[Post]) -> float:
            _FILE_WRITERS[suffix](file, posts)
            return command_seconds([PROGRAM, "classify", file, *options])

        yield seconds


@contextmanager
def over_http(feature: Feature) -> Iterator[Timer]:
    def moderate(posts: list[Post]) -> None:
        for at in range(0, len(posts), 1000):  # the most that a request takes
            answer = server.moderate(records=posts[at : at + 1000], explain=feature.explain)
            _require(all("action" in result for result in answer["results"]))

    with HttpServer(**feature.settings) as server:
        yield lambda posts: timed(moderate, posts)[1]


class Streams(NamedTuple):
    kafka: Kafka
    triton: Triton
    registry: Registry

    @contextmanager
    def through_worker(self, format: str, feature: Feature) -> Iterator[Timer]:
        with self._rig(feature) as rig:
            write, settings = writer_and_settings(format, self.registry, rig.input, feature.fields)
            rig.worker(**settings).ready()
            yield partial(_until_counted, rig, write, partial(rig.count, rig.output))

    @contextmanager
    def into_console(self, feature: Feature) -> Iterator[Timer]:
        """The console samples every verdict, so each post joins its queue."""
        with Sandbox("review") as console, self._rig(feature) as rig:
            database = Database(url := f"sqlite:///{console.folder}/review.db")
            own = variables(review__database_url=url, review__port=0, review__sample_share=1)
            self.kafka.create_topics("decisions")
            console.spawn([PROGRAM, "review"], rig.environment | own)
            rig.worker().ready()
            yield partial(_until_counted, rig, to_json, partial(newest, database))

    def _rig(self, feature: Feature) -> Rig:
        own = {"triton__url": self.triton.address, "output__explain": feature.explain}
        return Rig(self.kafka, **own, **feature.settings)


def _until_counted(
    rig: Rig, write: Callable[[Post], bytes], count: Callable[[], int], posts: list[Post]
) -> float:
    messages, wanted = [(None, write(post), []) for post in posts], count() + len(posts)
    started = time.perf_counter()
    rig.write(messages)
    while count() < wanted:
        _require(time.perf_counter() - started < 60)
        time.sleep(POLL_SECONDS)
    return time.perf_counter() - started


def _require(answered: bool) -> None:
    if not answered:
        raise RuntimeError("some posts got no verdict")


def _rows(posts: list[Post]) -> list[list[Any]]:
    return [[*posts[0]], *([*post.values()] for post in posts)]


def _write_csv(file: Path, posts: list[Post]) -> None:
    with file.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(_rows(posts))


def _write_workbook(file: Path, posts: list[Post]) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in _rows(posts):
        sheet.append([cell.lstrip("=") if isinstance(cell, str) else cell for cell in row])
    workbook.save(file)


def _write_parquet(file: Path, posts: list[Post]) -> None:
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(posts), file)


_FILE_WRITERS = {"csv": _write_csv, "xlsx": _write_workbook, "parquet": _write_parquet}


def measure(way: Way, feature: Feature, kinds: Mapping[str, list[str]]) -> list[str]:
    """Texts a second at the usual size and at ten times it, for each kind of text."""
    cells = []
    with way(feature) as seconds:
        for texts in kinds.values():
            posts = [feature.post(*numbered) for numbered in enumerate(texts)]
            warm_up, usual, *more = within_budget(map(len, texts), USUAL_CHARACTERS)
            seconds(posts[warm_up])
            sizes = posts[usual], [post for rows in more[:10] for post in posts[rows]]
            cells.append(" / ".join(f"{len(some) / seconds(some):,.0f}" for some in sizes))
    return cells


def report(posts: Sequence[str]) -> None:
    kinds, streams = kinds_of_text(posts), Streams(Kafka(), Triton(), Registry())
    interfaces: dict[str, Way] = {
        "Python": in_python,
        "`classify`": partial(in_a_file, "csv"),
        "HTTP": over_http,
        "Kafka": partial(streams.through_worker, "json"),
    }
    cases = [
        (f"{interface}, {name}", way, feature)
        for interface, way in interfaces.items()
        for name, feature in FEATURES.items()
    ]
    cases += [(f"`classify`, {s}", partial(in_a_file, s), PLAIN) for s in ("xlsx", "parquet")]
    others = (name for name in FORMATS if name not in ("json", "text"))
    cases += [(f"Kafka, {name}", partial(streams.through_worker, name), PLAIN) for name in others]
    cases += [("Kafka, into the console", streams.into_console, PLAIN)]
    with running(*streams):
        rows = ([name, *measure(way, feature, kinds)] for name, way, feature in cases)
        print_table(["Texts/s, at 1x / 10x", *kinds], rows)
