"""A scorer whose answers a test dictates."""

import re

import numpy as np

from modstream.scoring import ModelInfo, Scores, Span

BINARY = ModelInfo("a" * 32, "binary", ("sensitive",), ("sensitive",), 0.5, 0.9)


class ScriptedScorer:
    """The numbers in a text are its probabilities: "0.7" scores 0.7, and "nan" fails."""

    def __init__(self, info=BINARY):
        self.info = info
        self.calls = []
        self.before_answer = lambda: None

    def model(self):
        return self.info

    def score(self, texts, *, explain=False):
        self.calls.append(list(texts))
        self.before_answer()
        rows = np.zeros((len(texts), len(self.info.labels)), np.float32)
        for row, text in zip(rows, texts, strict=True):
            numbers = re.findall(r"[0-9]\.[0-9]+|nan", text)[: len(row)]
            row[: len(numbers)] = numbers
        spans = [[Span(0, len(text), 1.0)] for text in texts] if explain else None
        escalated = np.array(["unsure" in text for text in texts])
        return Scores(self.info, rows, np.zeros(len(texts), np.uint8), escalated, spans)
