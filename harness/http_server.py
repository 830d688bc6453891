"""A real `modstream serve` process."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection

from harness.rig import MODSTREAM, metric, variables
from harness.waiting import eventually
from modstream_worker.stack.sandbox import Sandbox


class HttpServer(Sandbox):
    """Keyword arguments are settings, as in `http__api_key=...`."""

    def __init__(self, *arguments, open_files=1024, **settings):
        super().__init__("serve")
        limited = ["sh", "-c", f'ulimit -n {open_files}; exec "$@"', "sh"]
        command = [*limited, *MODSTREAM, "serve", "--port", "0", *arguments]
        self.spawn(command, variables(metrics__port=0, **settings))
        self.port = int(eventually(self._announced_port)[1])
        self.metrics_port = int(re.search(r'"port": (\d+)', self.log_text())[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def _announced_port(self):
        assert self.alive(), self.log_text()
        return re.search(r"http://127.0.0.1:(\d+)", self.log_text())

    def connect(self):
        return HTTPConnection("127.0.0.1", self.port, timeout=30)

    def status(self, path):
        with closing(self.connect()) as connection:
            connection.request("GET", path)
            return connection.getresponse().status

    def metric(self, name, **labels):
        return metric(self.metrics_port, f"modstream_{name}", **labels)

    def moderate(self, **body):
        connection = self.connect()
        connection.request("POST", "/v1/moderate", json.dumps(body))
        with connection.getresponse() as response:
            answer = json.load(response)
        connection.close()
        assert response.status == 200, answer
        return answer
