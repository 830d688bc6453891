"""A local schema registry: Apicurio's, through its Confluent-compatible API. It keeps no files."""

import shutil
from pathlib import Path

from modstream_worker.stack.downloads import cached
from modstream_worker.stack.java import JAVA_OPTIONS, java, run_maven
from modstream_worker.stack.sandbox import Command
from modstream_worker.stack.service import HOST, Service

_SOURCES = Path(__file__).with_name("apicurio")
_GOALS = ("compiler:compile", "jar:jar", "io.quarkus:quarkus-maven-plugin:2.7.6.Final:build")


class Registry(Service):
    ready_line = "Listening on:"

    def __init__(self) -> None:
        super().__init__("Apicurio Registry")
        self.url = f"http://{self.address}/apis/ccompat/v6"

    def _program(self) -> tuple[Command, dict[str, str]]:
        sources = [file.read_text() for file in sorted(_SOURCES.iterdir())]
        [server] = cached("apicurio", sources, _build).glob("target/*-runner.jar")
        options = (*JAVA_OPTIONS, "-XX:-UsePerfData", f"-Djava.io.tmpdir={self.folder}")
        listener = {"QUARKUS_HTTP_HOST": HOST, "QUARKUS_HTTP_PORT": str(self.port)}
        return [java(), *options, "-jar", server], listener

    def _arguments(self) -> Command:
        return []


def _build(folder: Path) -> None:
    shutil.copytree(_SOURCES, folder, dirs_exist_ok=True)
    run_maven(folder / "pom.xml", *_GOALS)
