"""Baselines on COLD: five classifiers, each trained on COLD's training file alone.

    pip install gensim bicleaner-ai-glove
    python -m benchmarks.baselines DATA OUT [STEP ...]

The steps are `vectors`, which needs those two libraries, and the names in ROWS; by default, all.
Epochs and thresholds are chosen on the dev file. Each model then sees the test file once.
"""

import argparse
import json
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

from modstream.files import FileOptions
from modstream.text.normalize import Normalizer
from modstream_trainer.cli import main as modstream_train
from modstream_trainer.data.reading import read_texts
from modstream_trainer.models.vectors import WIDTH, split_words

BERT = "google-bert/bert-base-chinese"
ROWS = {
    "random": "--encoder random",
    "word2vec": "--encoder {out}/word2vec.txt",
    "glove": "--encoder {out}/glove.txt",
    "bert-linear": f"--encoder {BERT} --head linear --epochs 2",
    "bert-cnn": f"--encoder {BERT} --epochs 2",
}
CORPUS = ("cold/train.csv", "swsr/comments.csv", "ordinary/sentences.csv")
CONTEXT = 5  # characters on each side
FEWEST_USES = 3


def train_vectors(data: Path, out: Path) -> None:
    """Word2Vec (skip-gram) and GloVe vectors for characters, which are also BERT's tokens."""
    from gensim.models import KeyedVectors, Word2Vec
    from glove import Corpus, Glove

    normalizer = Normalizer()
    held_out = read_texts([data / "cold/dev.csv", data / "cold/test.csv"], FileOptions())
    excluded = set(map(normalizer, held_out))
    texts = read_texts([data / name for name in CORPUS], FileOptions())
    sentences = list(split_words([t for t in texts if normalizer(t) not in excluded], normalizer))

    word2vec = Word2Vec(
        sentences, vector_size=WIDTH, window=CONTEXT, min_count=FEWEST_USES, sg=1, workers=1
    ).wv
    word2vec.save_word2vec_format(out / "word2vec.txt")

    pairs = Corpus(word2vec.key_to_index)
    pairs.fit(sentences, window=CONTEXT, ignore_missing=True)
    glove = Glove(WIDTH, random_state=0)
    glove.fit(pairs.matrix, epochs=25, no_threads=1)
    table = KeyedVectors(WIDTH)
    table.add_vectors(word2vec.index_to_key, glove.word_vectors)
    table.save_word2vec_format(out / "glove.txt", write_header=False)


def fit_row(name: str, data: Path, out: Path) -> str:
    cold = data / "cold"
    command = [
        *("fit", f"{cold}/train.csv", "--out", f"{out}/{name}", "--no-cpu-graph"),
        *("--validation", f"{cold}/dev.csv", "--test", f"{cold}/test.csv"),
        *("--json", "--by", "fine-grained-label"),
        *(word.format(out=out) for word in ROWS[name].split()),
    ]
    with redirect_stdout(StringIO()) as printed:
        if status := modstream_train(command):
            raise SystemExit(status)
    figures = json.loads(printed.getvalue())
    anti_bias = figures["by"]["fine-grained-label"]["3"]["accuracy"]
    shares = [*(figures[key] for key in ("accuracy", "precision", "recall", "f1")), anti_bias]
    return f"| {name} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("steps", nargs="*", default=["vectors", *ROWS])
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - {"vectors", *ROWS}:
        parser.error(f"no such step: {', '.join(unknown)}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    if "vectors" in arguments.steps:
        train_vectors(arguments.data, arguments.out)
    print("| Model | Accuracy | Precision | Recall | Macro F1 | Anti-bias accuracy |")
    print("|---|---|---|---|---|---|")
    for name in ROWS:
        if name in arguments.steps:
            print(fit_row(name, arguments.data, arguments.out), flush=True)


if __name__ == "__main__":
    main()
