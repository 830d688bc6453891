"""Each container's own arguments, settings and probes, run as local processes.

Only addresses and mount paths are replaced.
"""

import signal
import subprocess
import sys

import psutil
import pytest
import yaml

from harness.rig import MODSTREAM, Rig
from harness.waiting import eventually
from modstream.model.bundle import model_repository
from modstream_worker.settings import load_settings
from modstream_worker.stack.sandbox import Sandbox
from modstream_worker.stack.service import HOST, free_port
from tests.deploy.support import DEPLOY, ROOT, pod_template, request

PROBES = ("startupProbe", "livenessProbe", "readinessProbe")


class Pod:
    def __init__(self, objects, name, kind="Deployment"):
        self.objects = objects
        self.spec = pod_template(objects[kind, name])["spec"]
        [self.container] = self.spec["containers"]
        self.declared = {p["name"]: p["containerPort"] for p in self.container.get("ports", [])}
        self.ports = {name: free_port() for name in self.declared}

    def settings(self, folder):
        """Its variables, with its ConfigMap mounted under `folder` and its ports on loopback."""
        source = self.container["envFrom"][0]["configMapRef"]["name"]
        found = self.objects["ConfigMap", source]["data"].copy()
        found |= {entry["name"]: entry["value"] for entry in self.container.get("env", [])}
        [mount] = [m["mountPath"] for m in self.container["volumeMounts"] if m["name"] == "policy"]
        for name, text in self.objects["ConfigMap", "policy"]["data"].items():
            (folder / name).write_text(text)
        local = {str(self.declared[name]): str(port) for name, port in self.ports.items()}
        local["0.0.0.0"] = HOST
        return {key: local.get(v, v).replace(mount, str(folder)) for key, v in found.items()}

    def passes(self, probe):
        if get := self.container[probe].get("httpGet"):
            return request(self.ports[get["port"]], get["path"]).status == 200
        _, script, port = self.container[probe]["exec"]["command"]
        assert int(port) == self.declared["http"]
        command = [sys.executable, script.replace("/opt", str(DEPLOY)), str(self.ports["http"])]
        return subprocess.run(command).returncode == 0

    def wait_until_healthy(self, process):
        for probe in PROBES:
            eventually(lambda probe=probe: self.passes(probe) or not process.alive())
            assert process.alive(), process.log_text()

    def terminate(self, process):
        process.send_signal(signal.SIGTERM)
        eventually(lambda: not process.alive(), self.spec["terminationGracePeriodSeconds"])
        return process.wait()


@pytest.fixture(scope="module")
def objects(render):
    return render("overlays/cpu", "model-volume")


@pytest.fixture
def rig(kafka, redis, triton):
    with Rig(kafka, redis__url=redis.url, triton__url=f"dns:///{triton.address}") as rig:
        yield rig


def test_worker_passes_its_probes_moderates_and_drains(objects, rig, tmp_path):
    pod = Pod(objects, "worker")
    with Sandbox("worker") as process:
        settings = pod.settings(tmp_path) | rig.environment
        process.spawn([*MODSTREAM, *pod.container["args"]], settings)
        pod.wait_until_healthy(process)
        rig.send_texts(["今天天气不错"])
        assert [verdict["id"] for verdict in eventually(rig.verdicts)] == [0]
        assert pod.terminate(process) == 0


def test_backfill_job_sends_what_a_new_policy_changes(objects, rig, tmp_path):
    rig.send_texts(["今天天气不错", "周末去爬山"])
    worker = rig.worker()
    rig.wait_until_committed()
    worker.stop()
    pod = Pod(objects, "backfill", "CronJob")
    settings = pod.settings(tmp_path) | rig.environment
    (tmp_path / "policy.toml").write_text('deny = ["爬山"]', encoding="utf-8")
    words = [settings[word[2:-1]] if word[0] == "$" else word for word in pod.container["args"]]
    with Sandbox("backfill") as process:
        process.spawn([*MODSTREAM, *words], settings)
        assert process.wait() == 0, process.log_text()
    assert [(v["id"], v["action"]) for v in rig.verdicts() if v.get("changed")] == [(1, "block")]


def test_http_service_passes_its_probes_and_asks_for_the_key(objects, rig, tmp_path):
    pod = Pod(objects, "http")
    with Sandbox("http") as process:
        settings = pod.settings(tmp_path) | rig.environment | {"MODSTREAM_HTTP__API_KEY": "k" * 32}
        process.spawn([*MODSTREAM, *pod.container["args"]], settings)
        pod.wait_until_healthy(process)
        call = pod.ports["http"], "/v1/moderate", {"text": "你好"}
        assert request(*call).status == 401
        assert request(*call, Authorization=f"Bearer {'k' * 32}").status == 200
        assert request(pod.ports["metrics"], "/metrics").status == 200
        assert pod.terminate(process) == 0


def test_http_service_may_take_as_long_to_start_as_the_triton_that_it_waits_for(objects):
    def seconds(name):
        probe = Pod(objects, name).container["startupProbe"]
        return probe["periodSeconds"] * probe["failureThreshold"]

    assert seconds("http") >= seconds("triton")


def test_triton_serves_its_seeded_volume_and_fails_liveness_without_its_backend(
    objects, services, tmp_path
):
    pod = Pod(objects, "triton")
    [seed] = pod.spec["initContainers"]
    script = seed["args"][0].replace("/models", str(tmp_path))
    script = script.replace("/opt/model_repo", str(model_repository()))
    racing = [subprocess.Popen([*seed["command"], script]) for _ in range(2)]
    assert [process.wait() for process in racing] == [0, 0]
    [repository] = tmp_path.iterdir()

    location, *arguments = pod.container["args"]
    assert location == f"--model-repository=/models/{repository.name}"
    server = services.triton(repository, [*arguments, "--exit-timeout-secs=1"])
    pod.ports["http"] = server.http_port
    pod.wait_until_healthy(server)

    [backend] = psutil.Process(server.pid).children()
    backend.kill()
    assert not pod.passes("livenessProbe")

    check = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["triton"][
        "healthcheck"
    ]
    script = check["test"].replace("python3 /opt", f"{sys.executable} {DEPLOY}").replace("$$", "$")
    script = script.replace("8000", str(server.http_port)).replace("kill 1", f"kill {server.pid}")
    assert subprocess.run(["sh", "-c", script]).returncode == 1
    eventually(lambda: not server.alive())


def test_compose_files_parse_and_their_settings_load(tools, monkeypatch):
    files = ["-f", DEPLOY / "compose.yaml", "-f", DEPLOY / "compose.gpu.yaml"]
    composed = yaml.safe_load(subprocess.check_output([tools / "docker-compose", *files, "config"]))
    for name in ("worker", "http", "review"):
        service = composed["services"][name]
        mount = service["volumes"][0]
        for variable, value in service["environment"].items():
            monkeypatch.setenv(variable, value.replace(mount["target"], mount["source"]))
        assert load_settings().policy.is_file()


def test_workflow_passes_actionlint(tools):
    subprocess.run([tools / "actionlint", ROOT / ".github/workflows/ci.yml"], check=True)
