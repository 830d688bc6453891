"""A real kube-apiserver judges the manifests. It has no nodes, so no pod runs."""

import re
import secrets
import shlex
import subprocess
from importlib import import_module

import pytest
import trustme
import yaml

from harness.waiting import eventually
from modstream_worker.stack.sandbox import Sandbox
from modstream_worker.stack.service import HOST, free_port
from tests.deploy.support import K8S, ROOT, pod_template

COMPONENTS = sorted(folder.name for folder in (K8S / "components").iterdir())
OVERLAYS = sorted(f"overlays/{folder.name}" for folder in (K8S / "overlays").iterdir())
BUILDS = [("training",), *((o,) for o in OVERLAYS), *((o, *COMPONENTS) for o in OVERLAYS)]

# Models generated from the operators' own CRDs.
CUSTOM_MODELS = {
    "keda.sh/v1alpha1": "cloudcoil.models.keda.v1alpha1",
    "monitoring.coreos.com/v1": "cloudcoil.models.prometheus_operator.v1",
}


@pytest.fixture(scope="module")
def kubectl(tools):
    store, peers, port = f"http://{HOST}:{free_port()}", f"http://{HOST}:{free_port()}", free_port()
    token = secrets.token_hex()
    with Sandbox("etcd") as etcd, Sandbox("kube-apiserver") as server:
        ca, key, tokens = (server.folder / name for name in ("ca.pem", "key.pem", "tokens.csv"))
        authority = trustme.CA()
        authority.cert_pem.write_to_path(ca)
        authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(key)
        tokens.write_text(f"{token},admin,1,system:masters\n")
        etcd_options = [
            f"--data-dir={etcd.folder}/data",
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            f"--listen-peer-urls={peers}",
        ]
        etcd.spawn([tools / "etcd", *etcd_options], {})
        server_options = [
            f"--etcd-servers={store}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            f"--secure-port={port}",
            f"--tls-cert-file={key}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={tokens}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=test",
            "--authorization-mode=RBAC",
            "--endpoint-reconciler-type=none",
            "--disable-admission-plugins=ServiceAccount",  # no controller makes the default one
        ]
        server.spawn([tools / "kube-apiserver", *server_options], {})
        client = [
            tools / "kubectl",
            "--kubeconfig=/dev/null",
            f"--cache-dir={server.folder}/cache",
            f"--server=https://{HOST}:{port}",
            f"--certificate-authority={ca}",
            f"--token={token}",
        ]

        def kubectl(*arguments, objects=()):
            assert server.alive(), server.log_text()
            sent = yaml.safe_dump_all(objects)
            return subprocess.run([*client, *arguments], input=sent, capture_output=True, text=True)

        eventually(lambda: kubectl("get", "--raw=/readyz").returncode == 0)
        kubectl("create", "-f", K8S / "base/namespace.yaml").check_returncode()
        yield kubectl


def complaints(kubectl, objects):
    """Errors and warnings for the objects, and for the pods that they would create."""
    pods = [
        pod_template(item) | {"apiVersion": "v1", "kind": "Pod", "metadata": item["metadata"]}
        for item in objects
        if item["kind"] in ("Deployment", "Job", "CronJob")
    ]
    sent = [item for item in objects if item["kind"] != "Namespace"] + pods
    result = kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", objects=sent)
    assert result.stderr or len(result.stdout.splitlines()) == len(sent)
    return result.stderr


@pytest.mark.parametrize("build", BUILDS, ids="+".join)
def test_built_in_kinds_pass_strict_validation_and_restricted_security(kubectl, render, build):
    objects = render(*build).values()
    assert not complaints(kubectl, [o for o in objects if o["apiVersion"] not in CUSTOM_MODELS])


@pytest.mark.parametrize(
    ("change", "complaint"),
    [({"hostNetwork": True}, "is forbidden: violates PodSecurity"), ({"hots": 1}, "unknown field")],
)
def test_the_server_does_refuse_bad_manifests(kubectl, render, change, complaint):
    worker = render("overlays/cpu")["Deployment", "worker"]
    worker["spec"]["template"]["spec"] |= change
    assert complaint in complaints(kubectl, [worker])


def test_the_documented_commands_make_a_backfill_job_with_the_workers_settings(kubectl, render):
    objects = render("overlays/cpu")
    kubectl("create", "-f", "-", objects=[objects["CronJob", "backfill"]]).check_returncode()
    page = (ROOT / "docs/kubernetes.md").read_text()
    piped = ""
    for command in re.search(r"kubectl [^\n]*create job.*?-f -\n", page, re.S)[0].split("|"):
        done = kubectl(*shlex.split(command)[1:], objects=yaml.safe_load_all(piped))
        assert not done.stderr
        piped = done.stdout
    [job] = yaml.safe_load(kubectl("-n", "modstream", "get", "jobs", "-o", "yaml").stdout)["items"]
    [container] = pod_template(job)["spec"]["containers"]
    [worker] = pod_template(objects["Deployment", "worker"])["spec"]["containers"]
    assert {"name": "FROM", "value": "6h"} in container["env"]
    assert (container["envFrom"], container["image"]) == (worker["envFrom"], worker["image"])


def test_custom_resources_fit_their_operators_schemas(render):
    objects = render("overlays/cpu", *COMPONENTS).values()
    custom = [item for item in objects if item["apiVersion"] in CUSTOM_MODELS]
    assert {item["kind"] for item in custom} == {"ScaledObject", "PodMonitor", "PrometheusRule"}
    for item in custom:
        model = getattr(import_module(CUSTOM_MODELS[item["apiVersion"]]), item["kind"])
        model.model_validate(item, extra="forbid")
