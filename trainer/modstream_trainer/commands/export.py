"""`modstream-train export`."""

import logging
import random
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from modstream.errors import InputError
from modstream.files import FileOptions
from modstream.model.bundle import MANIFEST, Bundle
from modstream_trainer.commands import options
from modstream_trainer.data.labels import listed, pick, presumed_sensitive
from modstream_trainer.data.reading import read_texts
from modstream_trainer.data.samples import sample_texts
from modstream_trainer.evaluation.served_scores import has_cpu_graph
from modstream_trainer.export import repository as exporting
from modstream_trainer.export.cpu_graph import add_cpu_graph
from modstream_trainer.export.staging import copy_bundle
from modstream_trainer.models.model import Model

_MOST_TEXTS = 100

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
        help="texts like your traffic, to check scores on and to fit a missing 8-bit CPU graph",
    )
    options.add_sensitive(parser.add_argument_group("a Hugging Face classifier").add_argument)
    FileOptions.add_arguments(parser)


def run(arguments: Namespace) -> int:
    exporting.check_repository(arguments.repository)
    traffic = read_texts(arguments.texts, FileOptions.from_arguments(arguments))
    source = options.model_folder(arguments.model)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "bundle")
        if (source / MANIFEST).is_file():
            if arguments.sensitive:
                raise InputError("--sensitive is for Hugging Face classifiers, not for bundles")
            model, limit = Model.load(source), exporting.BUNDLE_LIMIT
            if not has_cpu_graph(bundle := Bundle.open(source)):
                copy_bundle(source, folder)
                bundle = add_cpu_graph(folder, traffic)
        else:
            model, limit = _imported(arguments.model, arguments.sensitive), exporting.IMPORT_LIMIT
            bundle = add_cpu_graph(model.save(folder).folder)

        texts = traffic or sample_texts()
        texts = random.Random(0).sample(texts, min(len(texts), _MOST_TEXTS))
        drift = exporting.verify(bundle, model, texts, limit)
        logger.info("On %d texts, served scores stray by at most %.4f", len(texts), drift.worst)
        print(f"Published {bundle.digest} as {exporting.publish(bundle, arguments.repository)}")
    return 0


def _imported(name: str, sensitive: list[str]) -> Model:
    from modstream_trainer.models.pretrained import load_classifier  # imports transformers

    model = load_classifier(name)
    labels = model.spec.labels
    flagged = pick(sensitive, labels) if sensitive else presumed_sensitive(model.spec.task, labels)
    if model.spec.task == "multi-class" and flagged == labels:
        raise InputError(f"with all of {listed(labels)} sensitive, the model would flag everything")
    logger.info("Labels: %s. Sensitive: %s.", listed(labels), listed(flagged) or "none")
    model.spec = replace(model.spec, sensitive=flagged)
    return model
