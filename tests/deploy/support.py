import json
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from modstream_worker.stack.service import HOST

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
K8S = DEPLOY / "k8s"
MONITORING = K8S / "components/monitoring"


def pod_template(workload):
    return workload["spec"].get("jobTemplate", workload)["spec"]["template"]


class Response(NamedTuple):
    status: int | None = None  # None: nothing listens yet
    body: bytes = b""


def request(port, path, document=None, **headers):
    """GET from loopback, or POST a JSON document."""
    method, body = ("POST", json.dumps(document)) if document else ("GET", None)
    with closing(HTTPConnection(HOST, port, timeout=10)) as connection:
        try:
            connection.request(method, path, body, {"Content-Type": "application/json", **headers})
            response = connection.getresponse()
        except ConnectionError:
            return Response()
        return Response(response.status, response.read())
