"""Apache Kafka in KRaft mode, with one broker or several, run from Apache's jars."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing

from kafka.admin import KafkaAdminClient, NewTopic

from modstream_worker.stack.java import JAVA_OPTIONS, java, maven_jars
from modstream_worker.stack.sandbox import Command
from modstream_worker.stack.service import HOST, POLL_SECONDS, Server, Service, free_port

KAFKA_VERSION = "4.1.1"
CLUSTER_ID = "bW9kc3RyZWFtLXN0YWNrIQ"

_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>modstream</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>"""

_SHORT_PAUSES = "-XX:MaxTenuringThreshold=0"
_LOG_OPTIONS = (
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)

_PROPERTIES = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "4000",  # a killed broker cannot return sooner
    "controller.socket.timeout.ms": "5000",  # for how long a silent controller is waited for
    "log.cleaner.dedupe.buffer.size": "8388608",
    "num.network.threads": "2",
    "num.io.threads": "4",
    "background.threads": "2",
}
_MOST_REPLICAS = 3


class Broker(Service):
    """One node of a cluster. `controllers` has every node's address for the quorum, by id."""

    ready_line = "Kafka Server started"

    def __init__(
        self,
        node_id: int,
        controllers: Mapping[int, str],
        properties: Mapping[str, object],
        listeners: Mapping[str, int],
        format_arguments: Sequence[str],
    ) -> None:
        super().__init__("Kafka")
        self.node_id = node_id
        self._format_arguments = format_arguments
        self._data = self.folder / "data"
        self._properties = self.folder / "server.properties"
        ports = {"PLAINTEXT": self.port, **listeners}
        advertised = ",".join(f"{protocol}://{HOST}:{port}" for protocol, port in ports.items())
        protocols = ",".join(f"{protocol}:{protocol}" for protocol in ports)
        settings = {
            "node.id": node_id,
            "log.dirs": self._data,
            "controller.quorum.voters": ",".join(f"{n}@{at}" for n, at in controllers.items()),
            "listeners": f"{advertised},CONTROLLER://{controllers[node_id]}",
            "advertised.listeners": advertised,
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
            **properties,
        }
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    def launch(self) -> None:
        if not self._data.exists():
            program, environment = self._program()
            tool = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c"]
            self.spawn([*program, *tool, self._properties, *self._format_arguments], environment)
            if self.wait():
                raise self.failure("could not format its storage")
        super().launch()

    def _program(self) -> tuple[Command, dict[str, str]]:
        jars = maven_jars("kafka", _POM)
        no_litter = ("-XX:-UsePerfData", f"-Djava.io.tmpdir={self.folder}")
        options = (*JAVA_OPTIONS, _SHORT_PAUSES, *_LOG_OPTIONS, *no_litter)
        return [java(), *options, "-cp", jars / "*"], {}

    def _arguments(self) -> Command:
        return ["kafka.Kafka", self._properties]


class Kafka(Server):
    """A cluster, in plain text at `address`. `with` starts and removes it.

    Topics have up to three replicas, and a write needs most of them. `listeners` adds protocols to
    the first broker, as in `{"SASL_SSL": free_port()}`. Faults are applied to one of `brokers`.
    """

    name = "Kafka"
    broker_class: type[Broker] = Broker

    def __init__(
        self,
        properties: Mapping[str, object] = {},
        listeners: Mapping[str, int] = {},
        format_arguments: Sequence[str] = (),
        *,
        brokers: int = 1,
    ) -> None:
        replicas = min(brokers, _MOST_REPLICAS)
        in_sync = (replicas + 1) // 2
        properties = {
            **_PROPERTIES,
            "default.replication.factor": replicas,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "min.insync.replicas": in_sync,
            "transaction.state.log.min.isr": in_sync,
            **properties,
        }
        controllers = {node: f"{HOST}:{free_port()}" for node in range(1, brokers + 1)}
        self.brokers = [
            self.broker_class(
                node, controllers, properties, listeners if node == 1 else {}, format_arguments
            )
            for node in controllers
        ]
        self.address = ",".join(broker.address for broker in self.brokers)
        self.log = self.brokers[0].log

    def launch(self) -> None:
        for broker in self.brokers:
            broker.launch()

    def wait_until_ready(self) -> None:
        for broker in self.brokers:
            broker.wait_until_ready()

    def close(self) -> None:
        for broker in self.brokers:
            broker.close()

    def create_topics(
        self, *names: str, partitions: int = 4, config: Mapping[str, str] = {}
    ) -> None:
        topics = [NewTopic(name, partitions, topic_configs=dict(config)) for name in names]
        with closing(KafkaAdminClient(bootstrap_servers=self.address)) as admin:
            admin.create_topics(topics)
            while not set(names) <= set(admin.list_topics()):
                time.sleep(POLL_SECONDS)
