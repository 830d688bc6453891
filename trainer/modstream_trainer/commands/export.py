"""`modstream-train export`."""

import logging
import random
import shutil
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from modstream.bundle import MANIFEST, Bundle
from modstream.errors import InputError
from modstream.files import FileOptions
from modstream_trainer import exporting
from modstream_trainer.commands import options
from modstream_trainer.cpu_graph import add_cpu_graph
from modstream_trainer.labels import listed, pick, presumed_sensitive
from modstream_trainer.reading import read_texts
from modstream_trainer.samples import sample_texts
from modstream_trainer.serving import has_cpu_graph

_MOST_TEXTS = 200

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        metavar="MODEL",
        help=f"a bundle, {options.BUNDLED}, or a Hugging Face classifier's name or folder",
    )
    add("--repository", type=Path, required=True, metavar="DIR", help="new or existing")
    add(
        "--texts",
        type=Path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="texts like your traffic, to check the scores on (default: built-in samples)",
    )
    add(
        "--tolerance",
        type=options.share,
        default=exporting.TOLERANCE,
        metavar="GAP",
        help=f"the most that a served score may stray (default: {exporting.TOLERANCE})",
    )
    options.add_sensitive(parser.add_argument_group("a Hugging Face classifier").add_argument)
    FileOptions.add_arguments(parser)


def run(arguments: Namespace) -> int:
    exporting.check_repository(arguments.repository)
    texts = read_texts(arguments.texts, FileOptions.from_arguments(arguments)) or sample_texts()
    texts = random.Random(0).sample(texts, min(len(texts), _MOST_TEXTS))
    with TemporaryDirectory() as scratch:
        bundle = _servable(arguments, texts, Path(scratch, "bundle"))
        gap = exporting.verify(bundle, texts, arguments.tolerance)
        logger.info("On %d texts, served scores are within %.4f of trained ones", len(texts), gap)
        print(f"Published {bundle.digest} as {exporting.publish(bundle, arguments.repository)}")
    return 0


def _servable(arguments: Namespace, texts: list[str], scratch: Path) -> Bundle:
    source = options.model_folder(arguments.model)
    if not (source / MANIFEST).is_file():
        _import_classifier(arguments.model, arguments.sensitive, scratch)
        return add_cpu_graph(scratch, texts)
    if arguments.sensitive:
        raise InputError("--sensitive is for Hugging Face classifiers; a bundle knows its labels")
    bundle = Bundle.open(source)
    if has_cpu_graph(bundle):
        return bundle
    return add_cpu_graph(shutil.copytree(source, scratch, copy_function=shutil.copyfile), texts)


def _import_classifier(name: str, sensitive: list[str], folder: Path) -> None:
    from modstream_trainer.pretrained import load_classifier  # imports transformers

    model = load_classifier(name)
    labels = model.spec.labels
    flagged = pick(sensitive, labels) if sensitive else presumed_sensitive(model.spec.task, labels)
    logger.info("Labels: %s. Sensitive: %s.", listed(labels), listed(flagged) or "none")
    model.spec = replace(model.spec, sensitive=flagged)
    model.save(folder)
