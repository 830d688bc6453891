"""`modstream-train fit`."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path
from typing import get_args

from modstream.errors import InputError
from modstream.files import FileOptions
from modstream.model.bundle import Bundle
from modstream.model.spec import Head
from modstream.scoring import Task
from modstream.text.normalize import Normalizer
from modstream_trainer.commands import options, results, runs
from modstream_trainer.data.reading import read_stop_words, read_texts
from modstream_trainer.models.initial import DEFAULT_ENCODER, RANDOM
from modstream_trainer.training.fitting import (
    ExistingModel,
    FitConfig,
    LabelledData,
    NewModel,
    fit_bundle,
)

_FOR_NEW_MODELS = "encoder task head kernels filters remove_symbols segment_words stop_words"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_labelled_files(parser)
    add = parser.add_argument_group("data").add_argument
    add("--task", choices=get_args(Task), help="default: from the labels")
    add("--split", type=_split, metavar="7:2:1", help="train:test:validation (corrections: 1:0:0)")
    add("--test", type=Path, nargs="+", default=[], metavar="FILE", help="instead of a part")
    add("--validation", type=Path, nargs="+", default=[], metavar="FILE", help="likewise")
    add("--class-weights", nargs="+", default=[], metavar="CLASS=WEIGHT", help="or: balanced")
    options.add_sensitive_share(add)

    add = parser.add_argument_group("a new model").add_argument
    add(
        "--encoder",
        metavar="NAME",
        help=f"a hub name or folder, a bundle, {options.BUNDLED}, a Word2Vec or GloVe text file, "
        f"or {RANDOM} (default: {DEFAULT_ENCODER})",
    )
    add("--head", choices=get_args(Head), help="default: cnn")
    add("--kernels", type=options.count, nargs="+", metavar="N", help="CNN widths (default: 2 3 4)")
    add("--filters", type=options.count, metavar="N", help="per width (default: 128)")
    add("--remove-symbols", action="store_true", help="drop punctuation, symbols and emoji")
    add("--segment-words", action="store_true", help="split Chinese into words")
    add("--stop-words", type=Path, metavar="FILE", help="words to drop, one on each line")

    add = parser.add_argument_group("an existing model").add_argument
    add(
        "--from",
        dest="start",
        type=options.model_folder,
        metavar="DIR",
        help=f"a bundle, or {options.BUNDLED}, to teach corrections or new categories",
    )
    add(
        "--rehearse",
        type=Path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="unlabelled traffic on which the model should go on answering as it does",
    )

    parser.add_argument("--freeze", action="store_true", help="train only the head")
    parser.add_argument(
        "--patience", type=options.count, metavar="N", help="epochs without gain (default: 2)"
    )
    runs.add_arguments(parser)
    runs.add_cpu_graph_switch(parser)
    results.add_arguments(parser)


def run(arguments: Namespace) -> int:
    _refuse_mixed_options(arguments)
    task = Bundle.open(arguments.start).spec.task if arguments.start else arguments.task
    train, test, validation = (
        options.labelled_rows(arguments, paths, task)
        for paths in (arguments.files, arguments.test, arguments.validation)
    )
    data = LabelledData(
        train=train,
        test=test,
        validation=validation,
        split=arguments.split,
        sensitive=arguments.sensitive,
        sensitive_share=arguments.sensitive_share,
        class_weights=arguments.class_weights,
    )
    config = FitConfig(
        run=runs.run_of(arguments), data=data, start=_start(arguments), freeze=arguments.freeze
    )
    if evaluation := fit_bundle(config, partial(results.check, arguments)):
        results.show(evaluation, arguments)
    return 0


def _start(arguments: Namespace) -> NewModel | ExistingModel:
    if arguments.start:
        traffic = read_texts(arguments.rehearse, FileOptions.from_arguments(arguments))
        return ExistingModel(bundle=arguments.start, traffic=traffic)
    encoder = arguments.encoder or NewModel.encoder
    return NewModel(
        encoder=options.model_folder(encoder) if encoder == options.BUNDLED else encoder,
        task=arguments.task,
        head=arguments.head or NewModel.head,
        kernels=tuple(arguments.kernels or NewModel.kernels),
        filters=arguments.filters or NewModel.filters,
        normalizer=Normalizer(
            remove_symbols=arguments.remove_symbols,
            segment_words=arguments.segment_words,
            stop_words=read_stop_words(arguments.stop_words) if arguments.stop_words else (),
        ),
    )


def _split(word: str) -> tuple[float, ...]:
    try:
        train, test, validation = shares = tuple(map(float, word.split(":")))
        if train > 0 and test >= 0 and validation >= 0 and math.isfinite(sum(shares)):
            return shares
    except ValueError:
        pass
    raise ArgumentTypeError(f"{word!r} is not three shares, such as 7:2:1")


def _refuse_mixed_options(arguments: Namespace) -> None:
    if arguments.rehearse and not arguments.start:
        raise InputError("--rehearse needs --from")
    for name in _FOR_NEW_MODELS.split() if arguments.start else ():
        if getattr(arguments, name):
            raise InputError(f"--{name.replace('_', '-')} is for a new model, and not for --from")
