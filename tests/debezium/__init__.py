"""Debezium's own engine and PostgreSQL connector, from Maven Central."""

from pathlib import Path

from modstream_worker.stack.java import JAVA_OPTIONS, java, maven_jars
from modstream_worker.stack.service import HOST, Service
from tests.postgres import Postgres

VERSION = "3.7.1.Final"
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>modstream</groupId><artifactId>debezium</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId><artifactId>debezium-embedded</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>io.debezium</groupId><artifactId>debezium-connector-postgres</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>"""


class CapturedPostgres(Postgres):
    def _arguments(self):
        return [*super()._arguments(), "-c", "wal_level=logical"]


class Debezium(Service):
    ready_line = "Processing messages"

    def __init__(self, postgres):
        super().__init__("Debezium")
        self._database_port = postgres.port

    def _program(self):
        options = (*JAVA_OPTIONS, "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8")
        source = Path(__file__).with_name("PrintChanges.java")
        return [java(), *options, "-cp", maven_jars("debezium", _POM) / "*", source], {}

    def _arguments(self):
        settings = {
            "name": "forum",
            "topic.prefix": "forum",
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
            "database.hostname": HOST,
            "database.port": self._database_port,
            "database.user": "postgres",
            "database.dbname": "postgres",
        }
        return [f"{name}={value}" for name, value in settings.items()]

    def events(self):
        """The key and value of each so far."""
        lines = self.log_text().split("\n")[:-1]
        printed = [line.split("\t")[1:] for line in lines if line.startswith("event\t")]
        return [[None if part == "null" else part.encode() for part in each] for each in printed]
