"""Feeds workers without a break while their processes and services fail, then audits."""

import json
import random
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from harness.rig import MODSTREAM, Rig
from harness.waiting import eventually
from modstream.cache import read_scores, text_keys
from modstream.engine import Engine
from modstream.model.bundle import Bundle, bundled_model
from modstream_worker.scoring.redis_cache import RedisCache
from modstream_worker.settings import RedisSettings
from modstream_worker.stack.service import HOST
from modstream_worker.telemetry.health import Dependency
from tests.faults.brokers import PATIENCE_SECONDS, BrokerFaults
from tests.faults.ledger import TOLERANCE, Entry, Ledger
from tests.models import copy_repository, distinct_texts, other_version, publish_version

EARLY_COMMIT = (sys.executable, Path(__file__).with_name("early_commit.py"))
SESSION_SECONDS = 3
TRITON_TIMEOUT_SECONDS = 2
FEED_SECONDS = 15
WORKERS = 3
MOST_DISTINCT_TEXTS = 5_000
JUNK_SHARE = 0.005
JUNK = (b'{"text": ', b"\xff\xfe", b'{"id": "no text"}')


class Fleet:
    """One consumer group's workers, topics and ledger."""

    def __init__(self, rig, ledger, program):
        self.rig, self.ledger, self._program = rig, ledger, program
        self.workers = []
        self._sent = []
        for _ in range(WORKERS):
            self.add_worker()

    def add_worker(self):
        self.workers.append(self.rig.worker(self._program))

    def send(self, number, text):
        key = str(number)
        value = json.dumps({"id": key, "text": text}).encode() if text else JUNK[number % len(JUNK)]
        future = self.rig.producer.send(self.rig.input, value, key=key.encode())
        self._sent.append((key.encode(), text, value, future))

    def note_sent(self):
        for key, text, value, future in self._sent:
            stored = future.get(timeout=120)
            self.ledger.entries[key] = Entry(text, value, stored.partition, stored.offset)
        self._sent.clear()

    def audit(self):
        self.rig.wait_until_committed(PATIENCE_SECONDS)
        for worker in self.workers:
            worker.stop()
        return self.ledger.audit(self.rig.read(self.rig.output), self.rig.read(self.rig.dead))


class FaultRun:
    """Each method named in `FAULTS` breaks something, and mends it as an operator would."""

    FAULTS = (
        "kill_worker",
        "terminate_worker",
        "freeze_worker",
        "scale_up_and_down",
        "kill_triton",
        "hang_triton_and_kill_workers",
        "kill_redis",
        "hang_redis",
        "swap_model",
        *BrokerFaults.FAULTS,
    )

    def __init__(self, services, folder, records, deliveries, seed=0, program=MODSTREAM, brokers=3):
        self._rng = random.Random(seed)
        self._versions = [other_version(folder), bundled_model().parent]
        kafka, self._redis = services.kafka(brokers=brokers), services.redis()
        # Every client that a worker opens may try this address first. It never answers.
        silent = services.enter_context(socket.create_server((HOST, 0))).getsockname()[1]
        self._triton = services.triton(copy_repository(folder))

        self._pool = distinct_texts(min(records // 3, MOST_DISTINCT_TEXTS), seed)
        self._texts = [self._draw_text(number / records) for number in range(records)]
        self._models, self._expected = [], {}
        for version in self._versions:
            scores = Engine(version / "bundle").score(self._pool)
            headline = scores.model.score(scores.probabilities).tolist()
            self._models.append((scores.model, scores.probabilities))
            self._expected[scores.model.digest] = dict(zip(self._pool, headline, strict=True))
        gaps = np.abs(self._models[0][1] - self._models[1][1]).max(axis=1)
        assert np.median(gaps) > 2 * TOLERANCE, "the models are too alike to show a mix-up"

        self._fleets = {}
        for delivery in deliveries:
            rig = Rig(
                kafka,
                partitions=6,
                kafka__bootstrap_servers=f"{HOST}:{silent},{kafka.address}",
                kafka__delivery=delivery,
                kafka__session_timeout_seconds=SESSION_SECONDS,
                triton__url=self._triton.address,
                triton__timeout_seconds=TRITON_TIMEOUT_SECONDS,
                redis__url=self._redis.url,
            )
            fleet = Fleet(services.enter_context(rig), Ledger(self._expected), program)
            self._fleets[delivery] = fleet
        self._brokers = BrokerFaults([fleet.rig for fleet in self._fleets.values()], self._rng)

    def run(self, faults=FAULTS, rounds=1):
        """Returns an audit for each delivery mode."""
        schedule = [f for _ in range(rounds) for f in self._rng.sample(faults, len(faults))]
        self._catch_up()
        # The last share, with no fault, follows the last swap for certain.
        shares = np.array_split(np.arange(len(self._texts)), len(schedule) + 1)
        with ThreadPoolExecutor(1) as feeder:
            for fault, share in zip(schedule, shares, strict=False):
                started = time.monotonic()
                mended = threading.Event()
                feeding = feeder.submit(self._feed, share.tolist(), mended)
                time.sleep(self._rng.uniform(0.2, 0.8))
                getattr(self._brokers if fault in BrokerFaults.FAULTS else self, fault)()
                mended.set()
                feeding.result()
                self._catch_up()
                print(f"{fault}: {time.monotonic() - started:.1f} s", flush=True)
        self._feed(shares[-1].tolist(), mended)
        self._catch_up()
        return {delivery: fleet.audit() for delivery, fleet in self._fleets.items()}

    def audit_cache(self):
        """How many scores Redis holds, and how many of those are not their digest's."""
        held = wrong = 0
        with closing(
            RedisCache(RedisSettings(url=self._redis.url, timeout_seconds=30), Dependency("redis"))
        ) as cache:
            for model, expected in self._models:
                cached = read_scores(cache, model, text_keys(self._pool))
                held += int(np.isfinite(cached).all(axis=1).sum())
                wrong += int((np.abs(cached - expected) > TOLERANCE).any(axis=1).sum())
        return held, wrong

    def _draw_text(self, progress):
        """From a window that slides over the pool, so fresh and cached texts always mix."""
        if self._rng.random() < JUNK_SHARE:
            return None
        place = progress - self._rng.uniform(0, 0.05)
        return self._pool[int(place * len(self._pool))]

    def _feed(self, numbers, mended):
        """Ever more slowly, so as to last as long as the fault does; then the rest at once."""
        for done, number in enumerate(numbers):
            if done % 10 == 0:
                mended.wait(10 * FEED_SECONDS / (len(numbers) - done + 10))
            for fleet in self._fleets.values():
                fleet.send(number, self._texts[number])

    def _catch_up(self):
        """Also lets most of a backlog clear, so that the next fault meets a working stream."""
        for fleet in self._fleets.values():
            fleet.note_sent()
        eventually(self._is_flowing, PATIENCE_SECONDS)

    def _is_flowing(self):
        # Triton 2.51 now and then dies on waking from a hang. An orchestrator would restart it.
        if not self._triton.alive():
            self.kill_triton()
        return all(
            all(worker.passes("readyz") for worker in fleet.workers)
            and fleet.rig.lag() < len(self._texts) // 25
            for fleet in self._fleets.values()
        )

    def _victims(self, remove):
        for fleet in self._fleets.values():
            worker = self._rng.choice(fleet.workers)
            if remove:
                fleet.workers.remove(worker)
            yield worker

    def _add_workers(self):
        for fleet in self._fleets.values():
            fleet.add_worker()

    def _wait_for_metric(self, name, **labels):
        workers = [worker for fleet in self._fleets.values() for worker in fleet.workers]
        eventually(
            lambda: all(worker.metric(name, **labels) for worker in workers), PATIENCE_SECONDS
        )

    def kill_worker(self):
        for worker in self._victims(remove=True):
            worker.kill()
        self._add_workers()

    def terminate_worker(self):
        for worker in self._victims(remove=True):
            worker.stop()
        self._add_workers()

    def freeze_worker(self):
        frozen = list(self._victims(remove=False))
        for worker in frozen:
            worker.freeze()
        time.sleep(SESSION_SECONDS + 2)
        for worker in frozen:
            worker.thaw()

    def scale_up_and_down(self):
        self._add_workers()
        for fleet in self._fleets.values():
            fleet.workers[-1].ready()
        for worker in self._victims(remove=True):
            worker.stop()

    def kill_triton(self):
        self._triton.kill()
        self._triton.start()

    def hang_triton_and_kill_workers(self):
        """The hang makes sure that the workers die holding records."""
        self._triton.pause()
        time.sleep(TRITON_TIMEOUT_SECONDS + 1)
        self.kill_worker()
        self._triton.resume()

    def kill_redis(self):
        self._redis.kill()
        time.sleep(0.5)
        self._redis.start()
        self._wait_for_metric("dependency_up", dependency="redis")

    def hang_redis(self):
        self._redis.pause()
        time.sleep(1.5)
        self._redis.resume()

    def swap_model(self):
        publish_version(self._triton.repository, self._versions[0])
        digest = Bundle.open(self._versions[0] / "bundle").digest
        self._versions.reverse()
        self._wait_for_metric("model_info", digest=digest)
