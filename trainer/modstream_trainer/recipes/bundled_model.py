"""Rebuilds the bundled model, in four stages. One whose folder is complete is not run again.

OUT/full is the 12-layer teacher, and OUT/distilled its student. OUT/broad and then OUT/small,
the bundled model, are that student fine-tuned.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from random import Random

from modstream.model.bundle import CPU_GRAPH, MANIFEST
from modstream.runners.cores import usable_cores
from modstream_trainer.models.model import Model
from modstream_trainer.recipes import corpus
from modstream_trainer.recipes.augment import Augmenter, Levers
from modstream_trainer.recipes.corpus import Row
from modstream_trainer.recipes.finishing import broaden, sharpen
from modstream_trainer.recipes.operating_point import set_length_penalty, set_thresholds
from modstream_trainer.recipes.teacher import ENCODER, train_teacher
from modstream_trainer.training.distilling import StudentSize, distill
from modstream_trainer.training.loop import Schedule

TEACHER_PASSES = 2
STUDENT_ROUNDS = 5
STUDENT_SCHEDULE = Schedule(
    epochs=5, batch_size=768, learning_rate=1.5e-3, workers=min(12, usable_cores() - 1)
)


def split(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    return [row for row in rows if not row.dev], [row for row in rows if row.dev]


def build_full(data: Path, out: Path, encoder: str) -> None:
    train, dev = split(corpus.load(data))
    teacher = train_teacher(encoder, train, Levers(), TEACHER_PASSES)
    set_thresholds(teacher, dev)
    set_length_penalty(teacher, dev)
    teacher.save(out / "full")


def build_distilled(data: Path, out: Path) -> None:
    train, dev = split(corpus.load(data))
    augmenter = Augmenter(train)
    texts = augmenter.student_texts(STUDENT_ROUNDS, Random(0))
    schedule = replace(STUDENT_SCHEDULE, checkpoint=out / "distilled.checkpoint")
    student = distill(Model.load(out / "full"), texts, StudentSize(), schedule, augmenter.views)
    set_thresholds(student, dev)
    set_length_penalty(student, dev)
    student.save(out / "distilled")


def build_broad(data: Path, out: Path) -> None:
    train, _ = split(corpus.load(data, graded=True))
    broaden(out / "distilled", train, out / "broad").save(out / "broad")


def build_small(data: Path, out: Path) -> None:
    train, dev = split(corpus.load(data, graded=True))
    student = sharpen(out / "broad", train, out / "small")
    set_thresholds(student, dev)
    set_length_penalty(student, dev)
    student.save(out / "small")


def add_cpu_graphs(data: Path, folders: list[Path]) -> None:
    from modstream_trainer.export.cpu_graph import add_cpu_graph  # a GPU host can do without ONNX

    samples = [row.text for row in corpus.load(data) if row.dev and row.source != "ordinary"]
    Random(0).shuffle(samples)
    for folder in folders:
        if not (folder / CPU_GRAPH).exists():
            add_cpu_graph(folder, samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("out", type=Path)
    parser.add_argument("--encoder", default=ENCODER, help="hub name or folder")
    parser.add_argument("--no-cpu-graph", action="store_true", help="leave it to a later run")
    arguments = parser.parse_args()
    data, out = arguments.data, arguments.out
    stages = {
        "full": lambda: build_full(data, out, arguments.encoder),
        "distilled": lambda: build_distilled(data, out),
        "broad": lambda: build_broad(data, out),
        "small": lambda: build_small(data, out),
    }
    for name, build in stages.items():
        if not (out / name / MANIFEST).exists():
            build()
    if not arguments.no_cpu_graph:
        add_cpu_graphs(data, [out / name for name in ("small", "distilled", "full")])


if __name__ == "__main__":
    main()
