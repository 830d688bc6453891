"""What 100,000 terms and 51 rules cost."""

import random
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median
from time import perf_counter, process_time

import msgspec

from benchmarks.texts import distinct
from modstream import Moderator, Verdict
from modstream.cache import MemoryCache
from modstream.engine import Engine
from modstream.policy import LivePolicy, Policy, load_policy
from modstream.policy.rules import DETECTORS
from modstream.scoring import MAX_TEXT_CHARACTERS

TERMS = 100_000
PATTERNS = 50
TEXTS = 2_000
TURN_TEXTS = 100
ROUNDS = 3


def made_up_terms(texts: list[str], count: int = TERMS) -> list[str]:
    """Three to six characters each, as frequent as in the texts, so that many texts have a hit."""
    characters = [character for text in texts for character in text if character.isalpha()]
    rng = random.Random(0)
    terms: dict[str, None] = {}
    while len(terms) < count:
        terms["".join(rng.choices(characters, k=rng.randint(3, 6)))] = None
    return list(terms)


def made_up_rules(texts: list[str]) -> list[dict[str, object]]:
    shapes = ("{}.{{0,6}}{}", "({}|{})[0-9]{{3,}}", "{}[a-z]+{}")
    words = [term[:2] for term in made_up_terms(texts, 2 * PATTERNS)]
    patterns = (shapes[n % 3].format(*words[2 * n : 2 * n + 2]) for n in range(PATTERNS))
    rules: list[dict[str, object]] = [{"detect": DETECTORS}, *({"pattern": p} for p in patterns)]
    return [{"name": str(n), "kind": "review"} | rule for n, rule in enumerate(rules)]


def growth(policy: Policy, texts: list[str]) -> str:
    """The cost of a character in the longest text, over that in a text a tenth as long."""
    joined = "".join(texts)
    longest = joined * (MAX_TEXT_CHARACTERS // len(joined) + 1)
    seconds = []
    for length in (MAX_TEXT_CHARACTERS // 10, MAX_TEXT_CHARACTERS):
        started = process_time()
        policy.find([longest[:length]], [None])
        seconds.append(process_time() - started)
    return f"{seconds[1]:.2f} s, {seconds[1] / seconds[0] / 10:.1f} times"


def seconds_for(moderator: Moderator, texts: list[str]) -> float:
    started = perf_counter()
    moderator.moderate_many(texts)
    return perf_counter() - started


def rates(moderators: list[Moderator], texts: list[str]) -> list[float]:
    """Texts a second. Short turns, and each turn's best time, keep the machine's drift out."""
    totals = [0.0] * len(moderators)
    for start in range(0, len(texts), TURN_TEXTS):
        turn = texts[start : start + TURN_TEXTS]
        rounds = [[seconds_for(moderator, turn) for moderator in moderators] for _ in range(ROUNDS)]
        for index, seconds in enumerate(zip(*rounds, strict=True)):
            totals[index] += min(seconds)
    return [len(texts) / total for total in totals]


def seconds_until_edit_applies(path: Path, engine: Engine, texts: list[str]) -> float:
    """While the engine is kept busy, and for a text whose score is cached."""
    probe = "新加的一个词语"
    with closing(LivePolicy(path)) as policy:
        busy, cached = Moderator(engine, policy, cache=MemoryCache(0)), Moderator(engine, policy)
        cached.moderate(probe)
        terms = path.with_name("terms.txt")
        original = terms.read_bytes()
        started = perf_counter()
        terms.write_bytes(original + f"\n{probe}".encode())
        while probe not in [hit.term for hit in cached.moderate(probe).hits]:
            busy.moderate_many(texts[:TURN_TEXTS])
        seconds = perf_counter() - started
    terms.write_bytes(original)
    return seconds


def measure(path: Path, engine: Engine, texts: list[str]) -> str:
    started = perf_counter()
    policy = load_policy(path)
    loading = perf_counter() - started

    plain, listed = rates(
        [Moderator(engine, p, cache=MemoryCache(0)) for p in (None, policy)], texts
    )

    cached = Moderator(engine, policy)
    hit = sum(isinstance(v, Verdict) and bool(v.hits) for v in cached.moderate_many(texts))
    each_cached = median(seconds_for(cached, texts) for _ in range(ROUNDS)) / len(texts)
    return (
        f"{loading:.2f} s | {hit / len(texts):.0%} | {plain:,.0f} | {listed:,.0f} "
        f"| {1 - listed / plain:.1%} | {each_cached * 1e6:.0f} µs "
        f"| {seconds_until_edit_applies(path, engine, texts):.1f} s | {growth(policy, texts)}"
    )


def report(posts: list[str]) -> None:
    texts = distinct(posts)
    engine = Engine()
    engine.warm_up()
    print(
        "| Matching | Load | Texts hit | Texts/s without | With | Cost | Cached text | Edit "
        "| Longest text, and a character's cost in it |"
    )
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "terms.txt").write_text("\n".join(made_up_terms(texts)), encoding="utf-8")
        policy = Path(folder, "policy.toml")
        for name, sound in (("By spelling", False), ("By sound", True)):
            words = {"kind": "deny", "file": "terms.txt", "sound": sound}
            content = {"lists": [words], "rules": made_up_rules(texts)}
            policy.write_bytes(msgspec.toml.encode(content))
            print(f"| {name} | {measure(policy, engine, texts[:TEXTS])} |")
