"""`modstream-train distill`."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields

from modstream.files import FileOptions
from modstream_trainer.commands import is_main_process, options, runs
from modstream_trainer.data.reading import read_texts
from modstream_trainer.export.staging import claim
from modstream_trainer.models.initial import single_stage
from modstream_trainer.models.two_stage import answers
from modstream_trainer.training.distilling import DEFAULT_SCHEDULE, StudentSize, distill

_MOST_HELD_OUT = 1_000


def add_arguments(parser: ArgumentParser) -> None:
    options.add_files(parser, "texts like your traffic, with or without labels")
    parser.add_argument(
        "--teacher", type=options.model_folder, required=True, metavar="DIR", help="a bundle"
    )
    add = parser.add_argument_group("the small model").add_argument
    for field in fields(StudentSize):
        flag, hint = f"--{field.name.replace('_', '-')}", f"default: {field.default}"
        add(flag, type=options.count, default=field.default, metavar="N", help=hint)
    runs.add_arguments(parser)
    runs.add_cpu_graph_switch(parser)


def run(arguments: Namespace) -> int:
    claim(arguments.out)
    texts = read_texts(arguments.files, FileOptions.from_arguments(arguments))
    texts, held_out = runs.hold_out(texts, _MOST_HELD_OUT, arguments.seed)
    teacher = single_stage(arguments.teacher)
    size = StudentSize(**{f.name: getattr(arguments, f.name) for f in fields(StudentSize)})
    schedule = runs.schedule(arguments, DEFAULT_SCHEDULE, teacher.network, [teacher.spec, texts])
    student = distill(teacher, texts, size, schedule)
    if is_main_process():
        runs.save(student, texts, arguments)
        info = teacher.spec.info("")
        taught, learnt = (answers(info, m.probabilities(held_out)) for m in (teacher, student))
        agreement = (taught == learnt).mean()
        print(
            f"Saved {arguments.out}. It agrees with its teacher on {agreement:.1%} "
            f"of {len(held_out):,} texts that it was not trained on."
        )
    return 0
