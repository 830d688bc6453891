"""`fit` against the transformers Trainer: `python -m benchmarks.training DATA`.

One epoch on the same tweets, with the same encoder, batch size and learning rate. Tokenizing is
timed; loading the encoder and testing are not.
"""

import argparse
import random
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import transformers

from benchmarks.measuring import print_table, timed
from benchmarks.texts import records
from modstream_trainer.models.pretrained import load_encoder
from modstream_trainer.training.loop import Schedule
from modstream_trainer.training.supervised import Examples, fit

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SCHEDULE = Schedule(epochs=1, batch_size=16, learning_rate=8e-5)
TEST_TEXTS = 500


def tweets(data: Path, count: int) -> tuple[Examples, Examples]:
    """Abusive and harmless in equal numbers: `count` to train on, and more to test on."""
    rows, rng = records(data / "davidson/tweets.csv", "tweet"), random.Random(0)
    sides = ([r.text for r in rows if (r.get("class") != "2") == side] for side in (False, True))
    pairs = zip(*(rng.sample(side, (count + TEST_TEXTS) // 2) for side in sides), strict=True)
    texts = [text for pair in pairs for text in pair]
    targets = (np.arange(len(texts)) % 2).astype(np.float32)[:, None]
    return Examples(texts[:count], targets[:count]), Examples(texts[count:], targets[count:])


def ours(head: str, train: Examples, test: Examples) -> tuple[float, np.ndarray]:
    model = load_encoder(ENCODER, head=head)
    _, seconds = timed(fit, model, train, None, SCHEDULE)
    return seconds, model.probabilities(test.texts)[:, 0] >= 0.5


def theirs(sampling: str, train: Examples, test: Examples) -> tuple[float, np.ndarray]:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(ENCODER)
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)

    def rows(examples: Examples) -> list[dict[str, object]]:
        encoded = tokenizer(list(examples.texts))["input_ids"]
        pairs = zip(encoded, examples.targets[:, 0], strict=True)
        return [{"input_ids": ids, "label": int(label)} for ids, label in pairs]

    with TemporaryDirectory() as scratch:
        settings = transformers.TrainingArguments(
            scratch,
            num_train_epochs=SCHEDULE.epochs,
            per_device_train_batch_size=SCHEDULE.batch_size,
            learning_rate=SCHEDULE.learning_rate,
            train_sampling_strategy=sampling,
            dataloader_pin_memory=False,
            save_strategy="no",
        )
        trainer = transformers.Trainer(model, settings, processing_class=tokenizer)
        trainer.remove_callback(transformers.ProgressCallback)
        trainer.remove_callback(transformers.PrinterCallback)

        def work() -> None:
            trainer.train_dataset = rows(train)
            trainer.train()

        _, seconds = timed(work)
        trainer.args.train_sampling_strategy = "random"  # or predictions come grouped by length too
        return seconds, trainer.predict(rows(test)).predictions.argmax(axis=1) == 1


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--texts", type=int, default=640, metavar="N", help="to train on")
    arguments = parser.parse_args()
    train, test = tweets(arguments.data, arguments.texts)
    ours("cnn", Examples(train.texts[:32], train.targets[:32]), test)  # pays for lazy imports
    contestants = {
        "Trainer, its defaults": partial(theirs, "random"),
        "Trainer, grouped by length": partial(theirs, "group_by_length"),
        "`fit`, the same head (`--head mlp`)": partial(ours, "mlp"),
        "`fit`, CNN head": partial(ours, "cnn"),
    }
    table = []
    for name, contestant in contestants.items():
        torch.manual_seed(0)
        seconds, flagged = contestant(train, test)
        accuracy = (flagged == test.targets[:, 0]).mean()
        table.append([name, f"{len(train.texts) / seconds:.0f}", f"{accuracy:.1%}"])
    print_table(["Training", "Texts/s", "Accuracy"], table)


if __name__ == "__main__":
    main()
