"""`modstream-train combine`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from modstream.errors import InputError
from modstream.files import FileOptions
from modstream.model.bundle import Bundle
from modstream_trainer.commands import options
from modstream_trainer.data.reading import read_texts
from modstream_trainer.export.staging import claim, staged
from modstream_trainer.models.initial import single_stage
from modstream_trainer.models.two_stage import combine

AGREEMENT = 0.99


def add_arguments(parser: ArgumentParser) -> None:
    options.add_files(parser, "texts like your traffic, that neither model was trained on")
    add = parser.add_argument
    add("--small", type=options.model_folder, required=True, metavar="DIR", help="answers first")
    add("--full", type=Path, required=True, metavar="DIR", help="answers when the small is unsure")
    add(
        "--agreement",
        type=options.share,
        default=AGREEMENT,
        metavar="SHARE",
        help=f"of texts that must get the full model's label (default: {AGREEMENT})",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    add("--device", default="cpu", help="cpu (the default), cuda or cuda:N")


def run(arguments: Namespace) -> int:
    if arguments.agreement == 1:
        raise InputError("only the full model itself agrees on every text: choose less than 1")
    claim(arguments.out)
    texts = read_texts(arguments.files, FileOptions.from_arguments(arguments))
    small, full = single_stage(arguments.small), Bundle.open(arguments.full)
    with staged(arguments.out) as folder:
        fit = combine(small, full, texts, arguments.agreement, folder, arguments.device)
    print(
        f"Saved {arguments.out}. Of {len(texts):,} texts, it sends {fit.escalated:.1%} "
        f"to the full model, and gives {fit.agreement:.1%} the full model's label."
    )
    return 0
