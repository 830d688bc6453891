"""Builds the `Moderator` that the settings describe."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from modstream.moderator import Moderator
from modstream.policy import LivePolicy
from modstream.scoring import Scorer
from modstream_worker.policy_archive import PolicyArchive, open_store
from modstream_worker.scoring.guard import GuardedScorer
from modstream_worker.scoring.redis_cache import RedisCache
from modstream_worker.settings import Settings
from modstream_worker.telemetry import metrics
from modstream_worker.telemetry.health import Health
from modstream_worker.telemetry.observe import observe_batch


@contextmanager
def open_moderator(
    settings: Settings, health: Health | None = None, *, archive_policy: bool = True
) -> Iterator[Moderator]:
    """Triton or in-process scoring, Redis or the memory cache, a live policy, all metered.

    Waits for as long as Triton is unreachable.
    """
    health = health or Health()
    with ExitStack() as stack:
        cache = policy = None
        if settings.redis.url:
            cache = stack.enter_context(closing(RedisCache(settings.redis, health.redis)))
        scorer = GuardedScorer(_open_scorer(settings, health, stack), health.model)
        if settings.policy:
            archive = stack.enter_context(closing(PolicyArchive(open_store(settings.kafka))))
            live = LivePolicy(
                settings.policy, scorer.model, archive.add if archive_policy else None
            )
            policy = stack.enter_context(closing(live))
            metrics.POLICY_BROKEN.set_function(lambda: live.error is not None)
        moderator = Moderator(
            scorer,
            policy,
            cache=cache,
            observer=observe_batch,
            max_characters=settings.max_characters,
        )
        metrics.MODEL.follow(lambda: scorer.model().digest)
        metrics.POLICY.follow(lambda: moderator.policy.digest)
        yield moderator


def _open_scorer(settings: Settings, health: Health, stack: ExitStack) -> Scorer:
    # Each branch's libraries are slow to import and large in memory.
    if settings.triton.url:
        from modstream_worker.scoring.triton import TritonScorer

        triton = stack.enter_context(closing(TritonScorer(settings.triton, health.model)))
        _follow_device(lambda: triton.device)
        return triton
    from modstream.engine import Engine

    engine = Engine(settings.model, settings.device)
    engine.warm_up()
    health.model.succeeded()
    _follow_device(lambda: "cpu" if settings.device == "cpu" else "gpu")
    return engine


def _follow_device(device: Callable[[], str | None]) -> None:
    metrics.MODEL_DEVICE.labels("cpu").set_function(lambda: device() == "cpu")
    metrics.MODEL_DEVICE.labels("gpu").set_function(lambda: device() == "gpu")
