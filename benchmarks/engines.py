"""Our CPU engine beside its peers, with quality beside speed."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.measuring import cached, print_table, timed
from benchmarks.peers import SETTINGS, Peers
from benchmarks.texts import cold, sample_rows
from modstream.engine import Engine
from modstream.model.bundle import FULL_STAGE, Bundle, bundled_model
from modstream.scoring import Floats
from modstream_trainer.models.model import Model
from modstream_trainer.models.two_stage import answers

SAMPLE = 256
CALIBRATION = 100


def labels(bundle: Bundle, probabilities: Floats) -> np.ndarray:
    return answers(bundle.spec.info(bundle.digest), probabilities)


def macro_f1(truth: np.ndarray, given: np.ndarray) -> str:
    return f"{100 * f1_score(truth, given, average='macro'):.2f}"


def warm_engine(folder: Path) -> Engine:
    engine = Engine(folder)
    engine.warm_up()
    return engine


class Comparison:
    """A two-stage bundle, its full model, the bundled model and the peers, on COLD's texts."""

    def __init__(self, data: Path, two_stage: Path, part: str) -> None:
        self._data, self._part = data, part
        self._texts, self._truth = cold(data, part)
        self._two_stage, self._full = Bundle.open(two_stage), Bundle.open(two_stage / FULL_STAGE)
        self._bundled = Bundle.open(bundled_model())
        self.rates: dict[str, float] = {}

    @cached_property
    def peers(self) -> Peers:
        texts = cold(self._data, "train")[0]
        return Peers(self._full, texts[:: len(texts) // CALIBRATION])

    def same_weights(self) -> None:
        """The 12-layer model on a sample, as it is too slow for more."""
        rows, full, peers = sample_rows(self._texts, SAMPLE), self._full, self.peers
        texts, engine = [self._texts[row] for row in rows], warm_engine(full.folder)
        results = {
            "transformers": peers.best(peers.transformers, texts),
            "OpenVINO int8": peers.best(peers.openvino, texts),
            "ONNX Runtime int8": peers.best(peers.onnx_runtime, texts),
        }
        scores, seconds = min((timed(engine.score, texts) for _ in SETTINGS), key=lambda p: p[1])
        exact = Model.load(full.folder).probabilities(texts)

        def row(name: str, given: Floats, seconds: float, setting: object) -> list[str]:
            self.rates[name] = len(texts) / seconds
            return [
                name,
                f"{self.rates[name]:.1f}",
                macro_f1(self._truth[rows], labels(full, given)),
                f"{(labels(full, given) == labels(full, exact)).mean():.1%}",
                f"{np.abs(given - exact).mean():.4f}",
                str(setting),
            ]

        print_table(
            ["Engine", "Texts/s", "Macro F1", "Same label as fp32", "Mean score error", "Setting"],
            [
                *(row(name, *result) for name, result in results.items()),
                row("modstream, 12 layers", scores.probabilities, seconds, "defaults"),
            ],
        )

    def smaller_bundles(self) -> None:
        """On every text. Follows `same_weights`, for the best peer's rate."""
        best_peer = max(rate for name, rate in self.rates.items() if "modstream" not in name)
        wanted = labels(self._full, self._scores(self._full, "served", self._served))

        def row(name: str, bundle: Bundle) -> list[str]:
            scores, seconds = timed(warm_engine(bundle.folder).score, self._texts)
            rate = self.rates[f"modstream, {name}"] = len(self._texts) / seconds
            given = labels(bundle, scores.probabilities)
            return [
                name.capitalize(),
                f"{rate:,.0f}",
                f"{rate / best_peer:.1f}x",
                macro_f1(self._truth, given),
                f"{(given == wanted).mean():.2%}",
                f"{scores.escalated.mean():.1%}",
            ]

        print_table(
            ["Bundle", "Texts/s", "To best peer", "Macro F1", "Same label as 12 layers", "Sent on"],
            [row("two-stage", self._two_stage), row("bundled model", self._bundled)],
        )

    def cost_of_int8(self) -> None:
        def row(name: str, bundle: Bundle) -> list[str]:
            exact = self._scores(bundle, "exact", self._exact)
            served = self._scores(bundle, "served", self._served)
            gaps = np.abs(exact - served)
            quality = (macro_f1(self._truth, labels(bundle, p)) for p in (exact, served))
            return [name, *quality, f"{gaps.mean():.4f}", f"{gaps.max():.3f}"]

        print_table(
            ["Model", "Macro F1, fp32", "Macro F1, served", "Mean score error", "Largest"],
            [row("Bundled", self._bundled), row("12 layers", self._full)],
        )

    def openvino_rate(self, texts: Sequence[str]) -> float:
        sample = [texts[row] for row in sample_rows(texts, SAMPLE)]
        return len(sample) / self.peers.best(self.peers.openvino, sample)[1]

    def _scores(self, bundle: Bundle, kind: str, score: Callable[[Path], Floats]) -> Floats:
        name = f"{kind}-{self._part}.npy"
        return np.load(cached(bundle, name, lambda path: np.save(path, score(bundle.folder))))

    def _served(self, folder: Path) -> Floats:
        return Engine(folder).score(self._texts).probabilities

    def _exact(self, folder: Path) -> Floats:
        return Model.load(folder).probabilities(self._texts)
