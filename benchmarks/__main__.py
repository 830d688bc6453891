"""Every benchmark of serving on a CPU, as Markdown tables. Run it on idle cores."""

import argparse
from collections.abc import Callable
from pathlib import Path

from benchmarks import (
    fairness,
    features,
    feeding,
    formats,
    http_latency,
    review,
    speed,
    stream,
    word_lists,
)
from benchmarks.measuring import timed
from benchmarks.texts import read_texts

SECTIONS: dict[str, Callable[[argparse.Namespace], None]] = {
    "speed": lambda a: speed.report(
        {"Forum posts": a.posts, "COLD texts": a.cold}, a.release, a.plot
    ),
    "stream": lambda a: stream.report(a.posts),
    "feeding": lambda a: feeding.report(read_texts(a.posts)),
    "formats": lambda a: formats.report(read_texts(a.posts), a.release),
    "features": lambda a: features.report(read_texts(a.posts)),
    "http": lambda a: http_latency.report(read_texts(a.posts)),
    "fairness": lambda _: fairness.report(),
    "word_lists": lambda a: word_lists.report(read_texts(a.posts)),
    "review": lambda a: review.report(a.database_url),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("posts", type=Path, help="about 10,000 forum posts, in any format that classify reads")
    add("cold", type=Path, help="COLD's test.csv")
    add("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    add("--release", type=Path, metavar="PROGRAM", help="the previous release's modstream")
    add("--plot", type=Path, metavar="FILE.svg", help="draw the table of speed")
    add("--database-url", metavar="URL", help="an empty database for the console; default: SQLite")
    arguments = parser.parse_args()
    for name in arguments.only:
        print(f"\n## {name}", flush=True)
        print(f"\nThat took {timed(SECTIONS[name], arguments)[1]:.0f} s.", flush=True)


if __name__ == "__main__":
    main()
