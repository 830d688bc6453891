"""Invented traffic for the local stack: every category, with harmless neighbours and repeats."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from threading import Event, Thread

from modstream.json_codec import to_json
from modstream_worker.kafka.producer import BulkProducer
from modstream_worker.kafka.topics import wait_for_topics
from modstream_worker.settings import KafkaSettings

KEPT_FIELD = "user"
_GAP_SECONDS = 0.5


def examples() -> Iterator[dict[str, object]]:
    lines = files(__package__).joinpath("examples.tsv").read_text("utf-8").splitlines()
    for number, line in enumerate(lines, 1):
        surface, text = line.split("\t")
        user = f"u{1000 + number * 37 % 900}"
        yield {"id": f"example-{number}", "text": text, "surface": surface, KEPT_FIELD: user}


@contextmanager
def sending_examples(settings: KafkaSettings) -> Iterator[None]:
    """Sends each example once, a moment apart, for as long as the block runs."""
    stopping = Event()
    name = settings.input_topics[0]
    topic = wait_for_topics(settings, [name])[name]

    def send() -> None:
        with closing(BulkProducer.open(settings)) as producer:
            for number, example in enumerate(examples()):
                if stopping.wait(_GAP_SECONDS):
                    return
                producer.write([(topic, number, [(None, to_json(example), [])])])

    sender = Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        stopping.set()
        sender.join()
