"""Every CPU benchmark, as Markdown tables: `python -m benchmarks DATA --two-stage DIR`."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import infinity, workloads
from benchmarks.engines import Comparison
from benchmarks.plot import plot_rates
from benchmarks.texts import comments, write_texts
from modstream.runners.cores import usable_cores

SCRIPTS = ("stream", "http_latency", "word_lists")
SECTIONS = "engines", "int8", "classify", "memory", "api", "evaluate", *SCRIPTS, "fit", "infinity"


def sections(arguments: argparse.Namespace, scratch: Path) -> dict[str, Callable[[], object]]:
    data, texts = arguments.data, comments(arguments.data)
    file = write_texts(scratch / "comments.jsonl", texts)

    @cache
    def comparison() -> Comparison:
        return Comparison(data, arguments.two_stage, arguments.cold)

    def engines() -> None:
        comparison().same_weights()
        comparison().smaller_bundles()
        if arguments.plot:
            plot_rates(comparison().rates, usable_cores(), arguments.plot)

    def script(name: str, source: Path) -> None:
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", source], check=True)

    return {
        "engines": engines,
        "int8": lambda: comparison().cost_of_int8(),
        "classify": lambda: workloads.classify(texts, scratch, comparison().openvino_rate(texts)),
        "memory": lambda: workloads.memory(texts, scratch),
        "api": lambda: workloads.python_api(texts),
        "evaluate": lambda: workloads.evaluate(data, arguments.cold),
        "fit": partial(script, "training", data),
        "infinity": lambda: infinity.compare(data, arguments.infinity, scratch),
    } | {name: partial(script, name, file) for name in SCRIPTS}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder of public data sets")
    add("--two-stage", type=Path, metavar="DIR", help="a bundle whose full model has 12 layers")
    add("--infinity", type=Path, metavar="PROGRAM", help="infinity_emb, in its own environment")
    add("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    add("--cold", choices=["dev", "test"], default="test", help="use dev while tuning")
    add("--plot", type=Path, metavar="FILE.svg")
    arguments = parser.parse_args()
    needs = dict.fromkeys(["engines", "int8", "classify"], "two_stage") | {"infinity": "infinity"}

    with TemporaryDirectory() as scratch:
        runs = sections(arguments, Path(scratch))
        for name in arguments.only:
            print(f"\n## {name}", flush=True)
            if name in needs and not getattr(arguments, needs[name]):
                print(f"Not measured: it needs --{needs[name].replace('_', '-')}.")
            else:
                runs[name]()


if __name__ == "__main__":
    main()
