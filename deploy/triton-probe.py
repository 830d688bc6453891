"""Exit 0 if the local Triton can score a text. Usage: triton-probe.py HTTP_PORT

Triton's own health endpoints go on answering "ready" after its Python backend has died.
The exit status is then 3.
"""

import json
import sys
from http import HTTPStatus
from http.client import HTTPConnection

request = {
    "inputs": [{"name": "text", "datatype": "BYTES", "shape": [1, 1], "data": ["你好"]}],
    "outputs": [{"name": "status"}],
}
connection = HTTPConnection("127.0.0.1", int(sys.argv[1]))
connection.request("POST", "/v2/models/modstream/infer", json.dumps(request))
response = connection.getresponse()
if response.status != HTTPStatus.OK:
    error = response.read().decode()
    print(error, file=sys.stderr)
    sys.exit(3 if "Stub process" in error else 1)
