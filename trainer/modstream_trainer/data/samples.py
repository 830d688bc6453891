"""A few everyday texts, harmless and of each category, for when the user supplies none."""

from importlib.resources import files


def sample_texts() -> list[str]:
    return files(__package__).joinpath("samples.txt").read_text("utf-8").splitlines()
