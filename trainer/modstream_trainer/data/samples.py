"""A few model-labelled texts, harmless and of each category, for when the user supplies none."""

from importlib.resources import files


def sample_texts(*, only_harmless: bool = False) -> list[str]:
    lines = files(__package__).joinpath("samples.tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines)
    return [text for label, text in rows if label == "harmless" or not only_harmless]
