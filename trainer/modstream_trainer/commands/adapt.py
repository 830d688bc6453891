"""`modstream-train adapt`."""

from argparse import ArgumentParser, Namespace

import transformers

from modstream.errors import InputError
from modstream.files import FileOptions
from modstream.model.bundle import MANIFEST
from modstream_trainer.commands import options, runs
from modstream_trainer.data.reading import read_texts
from modstream_trainer.export.staging import staged
from modstream_trainer.launcher import is_main_process
from modstream_trainer.models.initial import DEFAULT_ENCODER
from modstream_trainer.models.pretrained import download
from modstream_trainer.training.adapting import DEFAULT_SCHEDULE, Masking, adapt

_MOST_HELD_OUT = 250


def add_arguments(parser: ArgumentParser) -> None:
    options.add_files(parser, "unlabelled texts from your community")
    add = parser.add_argument
    add("--encoder", default=DEFAULT_ENCODER, metavar="NAME", help=f"default: {DEFAULT_ENCODER}")
    add("--masking", choices=["whole-word", "n-gram"], default=Masking.unit)
    add("--mask-share", type=options.minority, default=Masking.share, metavar="SHARE")
    add("--next-sentence", action="store_true", help="also learn which halves belong together")
    runs.add_arguments(parser)


def run(arguments: Namespace) -> int:
    if (options.model_folder(arguments.encoder) / MANIFEST).is_file():
        raise InputError(f"{arguments.encoder} is a bundle, and adapt needs a Hugging Face encoder")
    run = runs.run_of(arguments)
    run.begin()
    texts = read_texts(arguments.files, FileOptions.from_arguments(arguments))
    texts, held_out = runs.hold_out(texts, _MOST_HELD_OUT, arguments.seed)
    network, tokenizer = download(transformers.AutoModelForMaskedLM, arguments.encoder)
    masking = Masking(arguments.masking, arguments.mask_share, arguments.next_sentence)
    schedule = run.schedule(DEFAULT_SCHEDULE, network, [texts, held_out, masking])
    before, after = adapt(network, tokenizer, texts, held_out, masking, schedule)
    if is_main_process():
        with staged(arguments.out) as folder:
            network.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
        run.checkpoint.unlink(missing_ok=True)
        print(
            f"Saved {arguments.out}, for `fit --encoder`. "
            f"The loss on {len(held_out):,} held-out texts went from {before:.3f} to {after:.3f}."
        )
    return 0
