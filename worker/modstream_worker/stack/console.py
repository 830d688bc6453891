"""The review console as a service of the local stack."""

import os
import sys
from collections.abc import Mapping

from modstream_worker.stack.sandbox import Command
from modstream_worker.stack.service import HOST, Service

MODSTREAM = (
    sys.executable,
    "-c",
    "from modstream_worker.cli import main; raise SystemExit(main())",
)
TRIAL_SAMPLE_SHARE = 0.5  # the default would draw nothing from a few dozen examples


class Console(Service):
    """The review console, with a database that goes when the stack does."""

    ready_line = '"message": "serving"'

    def __init__(self, variables: Mapping[str, str]) -> None:
        super().__init__("The review console")
        self._variables = {
            **unless_set(MODSTREAM_REVIEW__SAMPLE_SHARE=TRIAL_SAMPLE_SHARE),
            **variables,
            "MODSTREAM_LOG_LEVEL": "INFO",
        }

    def _program(self) -> tuple[Command, dict[str, str]]:
        return MODSTREAM, self._variables

    def _arguments(self) -> Command:
        return ["review", "--host", HOST, "--port", str(self.port)]


def unless_set(**variables: object) -> dict[str, str]:
    """These variables, each with the user's own value if it has one."""
    return {name: os.environ.get(name) or str(value) for name, value in variables.items()}
