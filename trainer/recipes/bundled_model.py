"""Rebuilds the bundled model: the 12-layer teacher in OUT/full, its student in OUT/small.

A stage whose folder is complete is not run again, and the student resumes from its checkpoint.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from random import Random

import corpus
from augment import Augmenter, Levers
from operating_point import set_operating_point
from teacher import ENCODER, train_teacher

from modstream.bundle import CPU_GRAPH, MANIFEST
from modstream.engines.cores import usable_cores
from modstream_trainer.distilling import StudentSize, distill
from modstream_trainer.model import Model
from modstream_trainer.training import Schedule

TEACHER_PASSES = 2
STUDENT_ROUNDS = 5
STUDENT_SCHEDULE = Schedule(
    epochs=7, batch_size=768, learning_rate=1.5e-3, workers=min(12, usable_cores() - 1)
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("out", type=Path)
    parser.add_argument("--encoder", default=ENCODER, help="hub name or folder")
    parser.add_argument("--no-cpu-graph", action="store_true", help="leave it to a later run")
    arguments = parser.parse_args()
    full, small = arguments.out / "full", arguments.out / "small"

    rows = corpus.load(arguments.data)
    train, dev = [row for row in rows if not row.dev], [row for row in rows if row.dev]
    if not (full / MANIFEST).exists():
        teacher = train_teacher(arguments.encoder, train, Levers(), TEACHER_PASSES)
        set_operating_point(teacher, dev)
        teacher.save(full)
    if not (small / MANIFEST).exists():
        augmenter = Augmenter(train)
        texts = augmenter.student_texts(STUDENT_ROUNDS, Random(0))
        schedule = replace(STUDENT_SCHEDULE, checkpoint=arguments.out / "small.checkpoint")
        student = distill(Model.load(full), texts, StudentSize(), schedule, augmenter.views)
        set_operating_point(student, dev)
        student.save(small)
    if not arguments.no_cpu_graph:
        from modstream_trainer.cpu_graph import add_cpu_graph

        samples = [row.text for row in dev if row.source != "ordinary"]
        Random(0).shuffle(samples)
        for folder in (small, full):
            if not (folder / CPU_GRAPH).exists():
                add_cpu_graph(folder, samples)


if __name__ == "__main__":
    main()
