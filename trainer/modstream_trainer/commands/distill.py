"""`modstream-train distill`."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields

from modstream.files import FileOptions
from modstream_trainer.commands import options, runs
from modstream_trainer.data.reading import read_texts
from modstream_trainer.launcher import is_main_process
from modstream_trainer.models.initial import single_stage
from modstream_trainer.models.two_stage import answers
from modstream_trainer.training.distilling import DEFAULT_SCHEDULE, StudentSize, distill
from modstream_trainer.training.exits import place_exits
from modstream_trainer.training.runs import record_data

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
    add("--early-exit", action="store_true", help="let plainly harmless texts skip its last layers")
    runs.add_arguments(parser)
    runs.add_cpu_graph_switch(parser)


def run(arguments: Namespace) -> int:
    run = runs.run_of(arguments)
    run.begin()
    texts = read_texts(arguments.files, FileOptions.from_arguments(arguments))
    texts, held_out = runs.hold_out(texts, _MOST_HELD_OUT, arguments.seed)
    teacher = single_stage(arguments.teacher)
    size = StudentSize(**{f.name: getattr(arguments, f.name) for f in fields(StudentSize)})
    schedule = run.schedule(
        DEFAULT_SCHEDULE, teacher.network, [teacher.spec, texts, size, arguments.early_exit]
    )
    student = distill(teacher, texts, size, schedule, early_exit=arguments.early_exit)
    if is_main_process():
        place_exits(student, texts, held_out)
        record_data(student, arguments.files)
        run.save(student, texts)
        info = teacher.spec.info("")
        taught, learnt = (answers(info, m.probabilities(held_out)) for m in (teacher, student))
        agreement = (taught == learnt).mean()
        print(
            f"Saved {arguments.out}. It agrees with its teacher on {agreement:.1%} "
            f"of {len(held_out):,} texts that it was not trained on."
        )
    return 0
