import os
import subprocess

import pytest
import yaml

from modstream_worker.stack.downloads import conda_programs
from tests.deploy.support import K8S

TOOLS = [
    "actionlint",
    "docker-compose",
    "etcd",
    "kubernetes-client 1.34.*",
    "kubernetes-server 1.34.*",
    "prometheus",
]


@pytest.fixture(scope="session")
def tools():
    """The folder that holds their programs."""
    return conda_programs("deploy-tools", TOOLS)


@pytest.fixture(scope="session")
def render(tools, tmp_path_factory):
    """Builds a folder of deploy/k8s, with components, into its objects by kind and name."""

    def render(name, *components):
        folder = tmp_path_factory.mktemp("overlay")
        source = os.path.relpath(K8S, folder)
        kustomization = {
            "namespace": "modstream",
            "resources": [f"{source}/{name}"],
            "components": [f"{source}/components/{component}" for component in components],
        }
        (folder / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
        built = subprocess.check_output([tools / "kubectl", "kustomize", folder])
        items = yaml.safe_load_all(built)
        return {(item["kind"], item["metadata"]["name"]): item for item in items}

    return render
