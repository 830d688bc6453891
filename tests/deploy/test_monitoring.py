"""The dashboard and the alerts, against a real Prometheus."""

import json
import math
import re
import shutil
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from harness.rig import MODSTREAM, Rig, variables
from harness.waiting import eventually
from modstream_worker.stack.downloads import cached, run_installer
from modstream_worker.stack.sandbox import Sandbox
from modstream_worker.stack.service import HOST, free_port
from tests.deploy.support import K8S, MONITORING, ROOT, request

RULE_FILE = (MONITORING / "alerts.yaml").read_text().partition("\nspec:\n")[2]
RULES = {rule["alert"]: rule for rule in yaml.safe_load(RULE_FILE)["groups"][0]["rules"]}
CASES = yaml.safe_load(Path(__file__).with_name("alert_cases.yaml").read_text())

# Needs no root. Debian 12 ships promtool in `prometheus`; later releases give it its own package.
FETCH_PROMTOOL = """
cd "$1" && mkdir lists
apt="apt-get -o Dir::State::Lists=$1/lists -o Dir::Cache=$1/lists"
$apt update && { $apt download promtool || $apt download prometheus; }
dpkg-deb --extract ./*.deb . && rm -r lists ./*.deb
"""


@pytest.fixture(scope="module")
def promtool():
    if installed := shutil.which("promtool"):
        return installed
    if not shutil.which("apt-get"):
        pytest.skip("install promtool, which comes with Prometheus")

    def fetch(folder):
        run_installer("apt-get", ["sh", "-c", FETCH_PROMTOOL, "sh", folder], {})

    return cached("promtool", [FETCH_PROMTOOL], fetch) / "usr/bin/promtool"


def unit_test(name, series, firing):
    inputs = [{"series": selector, "values": values} for selector, values in series.items()]
    check = {
        "expr": f'count(ALERTS{{alertname="{name}", alertstate="firing"}})',
        "eval_time": "2h",
        "exp_samples": [{"labels": "{}", "value": 1}] if firing else [],
    }
    return {"name": name, "interval": "1m", "input_series": inputs, "promql_expr_test": [check]}


def test_each_alert_fires_on_its_fault_and_not_on_healthy_traffic(promtool, tmp_path):
    healthy, faults = CASES["healthy"], CASES["faults"]
    assert faults.keys() == RULES.keys()
    tests = [unit_test(name, healthy, firing=False) for name in RULES]
    tests += [unit_test(name, healthy | series, firing=True) for name, series in faults.items()]
    (tmp_path / "rules.yaml").write_text(RULE_FILE)
    suite = tmp_path / "tests.yaml"
    suite.write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": tests}))
    subprocess.run([promtool, "test", "rules", suite], check=True)


def test_each_alert_links_to_its_runbook_entry():
    for name, rule in RULES.items():
        page, _, anchor = rule["annotations"]["runbook_url"].partition("#")
        assert anchor == name.lower()
        assert f"\n## {name}\n" in (ROOT / page).read_text()


def dashboard_queries():
    panels = json.loads((MONITORING / "dashboard.json").read_text(encoding="utf-8"))["panels"]
    targets = [target for panel in panels for target in panel.get("targets", [])]
    return {target["expr"].replace("$__rate_interval", "1m") for target in targets}


def autoscaler_queries():
    scaler = yaml.safe_load((K8S / "components/keda-triton/scaled-object.yaml").read_text())
    return {trigger["metadata"]["query"] for trigger in scaler["spec"]["triggers"]}


def alert_selectors():
    """Less the labels of HTTP refusals and of a registry, which this traffic does not cause."""
    selector = r"\b(?:up|modstream_\w+|nv_\w+)\b(?:\{(?!status|dependency=.registry).*?\})?"
    return {found for rule in RULES.values() for found in re.findall(selector, rule["expr"])}


@contextmanager
def prometheus(tools, **ports):
    """Scrapes the ports, and yields a function that says whether a query finds a number."""
    port = free_port()
    jobs = [
        {"job_name": f"modstream-{name}", "static_configs": [{"targets": [f"{HOST}:{target}"]}]}
        for name, target in ports.items()
    ]

    def has_data(query):
        answer = json.loads(request(port, f"/api/v1/query?{urlencode({'query': query})}").body)
        return any(math.isfinite(float(row["value"][1])) for row in answer["data"]["result"])

    with Sandbox("Prometheus") as server:
        config = server.folder / "prometheus.yaml"
        config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}))
        options = [
            f"--config.file={config}",
            f"--storage.tsdb.path={server.folder}/data",
            f"--web.listen-address={HOST}:{port}",
        ]
        server.spawn([tools / "prometheus", *options], {})
        eventually(lambda: request(port, "/-/ready").status == 200)
        yield has_data


def test_every_dashboard_query_and_alert_metric_has_data_under_load(
    tools, kafka, redis, triton, tmp_path
):
    policy = tmp_path / "policy.toml"
    policy.write_text('deny = ["加薇信"]', encoding="utf-8")
    api, api_metrics, console = free_port(), free_port(), free_port()
    without_data = dashboard_queries() | alert_selectors() | autoscaler_queries()
    with Rig(kafka, redis__url=redis.url, triton__url=triton.address, policy=policy) as rig:
        http_settings = rig.environment | variables(http__port=api, metrics__port=api_metrics)
        rig.enter_context(Sandbox("http")).spawn([*MODSTREAM, "serve"], http_settings)
        decisions = f"{rig.name}.decisions"
        kafka.create_topics(decisions)
        review_settings = rig.environment | variables(
            review__port=0,
            review__metrics_port=console,
            review__database_url=f"sqlite:///{tmp_path}/review.db",
            kafka__decisions_topic=decisions,
        )
        rig.enter_context(Sandbox("review")).spawn([*MODSTREAM, "review"], review_settings)
        has_data = rig.enter_context(
            prometheus(
                tools,
                worker=rig.worker().port,
                http=api_metrics,
                review=console,
                triton=triton.metrics_port,
            )
        )

        def load_and_query():
            rig.send(
                b"not JSON",
                {"text": "加薇信"},
                {"text": "你就是个蠢货"},
                {"text": uuid.uuid4().hex},
            )
            request(api, "/v1/moderate", {"text": "你好"})
            without_data.difference_update(list(filter(has_data, without_data)))
            return not without_data

        try:
            eventually(load_and_query)
        finally:
            print("without data:", *without_data, sep="\n")
