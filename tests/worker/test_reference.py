"""The reference pages say exactly what the code declares."""

from pathlib import Path

from prometheus_client.metrics import MetricWrapperBase

from modstream.failure import Cause
from modstream_worker.settings import PREFIX, variables
from modstream_worker.telemetry import metrics

DOCS = Path(__file__).parents[2] / "docs"


def rows(page, start):
    lines = (DOCS / page).read_text(encoding="utf-8").splitlines()
    return sorted(line for line in lines if line.startswith(f"| `{start}"))


def setting_rows():
    for name, field in variables():
        default = field.default
        shown = (
            ""
            if default is None
            else f"`{str(default).lower() if isinstance(default, bool) else default}`"
        )
        yield f"| `{name}` | {shown} | {field.description} |"


def metric_rows():
    for metric in vars(metrics).values():
        if isinstance(metric, MetricWrapperBase | metrics.BulkHistogram | metrics.DigestGauge):
            [family] = metric.collect()
            name = family.name + "_total" * (family.type == "counter")
            labels = (
                ["digest"]
                if isinstance(metric, metrics.DigestGauge)
                else getattr(metric, "_labelnames", ())
            )
            shown = ", ".join(f"`{label}`" for label in labels)
            yield f"| `{name}` | {family.type} | {shown} | {family.documentation} |"


def test_every_setting_is_listed_with_its_default_and_meaning():
    assert rows("settings.md", PREFIX) == sorted(setting_rows())


def test_every_metric_is_listed_with_its_type_labels_and_meaning():
    assert rows("metrics.md", "modstream_") == sorted(metric_rows())


def test_every_reason_for_a_dead_letter_is_listed():
    causes = set(Cause) - {Cause.MALFORMED_ROW}  # only files have rows
    assert [cause for cause in causes if not rows("worker.md", f"{cause}`")] == []
