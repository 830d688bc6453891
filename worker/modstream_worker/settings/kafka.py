"""Brokers, topics and delivery."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    FilePath,
    field_validator,
    model_validator,
)

from modstream_worker.settings.sections import Login, Seconds, TopicName, is_address

_ROUTE = r" *[^=,]+= *[A-Za-z0-9._-]{1,249} *"


class KafkaSettings(Login):
    bootstrap_servers: str = "localhost:9092"
    """Brokers as `host:port`, separated by commas"""
    input_topic: TopicName = "texts"
    """Topic to moderate"""
    output_topic: TopicName = "verdicts"
    """Topic for verdicts whose action has no topic of its own"""
    pass_topic: TopicName | None = None
    """Topic for verdicts with the action `pass`"""
    review_topic: TopicName | None = None
    """Topic for verdicts with the action `review`"""
    block_topic: TopicName | None = None
    """Topic for verdicts with the action `block`"""
    category_topics: Annotated[str, Field(pattern=rf"^{_ROUTE}(,{_ROUTE})*$")] | None = None
    """Topics that also get the verdicts with a reason in a category, as `self_harm=care,…`"""
    decisions_topic: TopicName = "decisions"
    """Topic for the review console's decisions"""
    dead_letter_topic: TopicName = "texts.dead"
    """Topic for records that cannot be moderated"""
    group_id: str = "modstream"
    """Consumer group; its workers share the input's partitions"""
    delivery: Literal["at-least-once", "exactly-once"] = "at-least-once"
    """`at-least-once` or `exactly-once`"""
    session_timeout_seconds: Annotated[Seconds, Field(ge=1)] = 15
    """Silence after which a worker's partitions move and its open transaction is aborted"""
    connect_timeout_seconds: Seconds = 30
    """How long start-up waits for a broker"""
    max_message_bytes: Annotated[int, Field(ge=1024, le=32 << 20)] = 1_048_576
    """Largest record to write; a topic's own lower limit is respected"""
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    """`PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`"""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "PLAIN"
    """`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512` or `OAUTHBEARER`"""
    token_file: FilePath | None = None
    """File that holds the OAUTHBEARER token; read again for every login"""

    @field_validator("bootstrap_servers")
    @classmethod
    def _check_addresses(cls, servers: str) -> str:
        addresses = [address.strip() for address in servers.split(",")]
        if not all(map(is_address, addresses)):
            raise ValueError("expected host:port, separated by commas")
        return ",".join(addresses)

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        if self.input_topic in self.written_topics:
            raise ValueError("INPUT_TOPIC is also written to, which would loop for ever")
        if self.dead_letter_topic in self.verdict_topics.values():
            raise ValueError("DEAD_LETTER_TOPIC must differ from the topics for verdicts")
        return self

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        self._require_tls(self.uses_tls, "set SECURITY_PROTOCOL to SSL or SASL_SSL")
        has_password = self.password or self.password_file
        if not self.uses_sasl:
            if self.username or has_password or self.token_file:
                raise ValueError("a login needs SECURITY_PROTOCOL SASL_SSL or SASL_PLAINTEXT")
        elif self.sasl_mechanism == "OAUTHBEARER":
            if not self.token_file:
                raise ValueError("OAUTHBEARER needs TOKEN_FILE")
        elif not (self.username and has_password):
            raise ValueError(f"{self.sasl_mechanism} needs USERNAME, and PASSWORD or PASSWORD_FILE")
        return self

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def verdict_topics(self) -> dict[str, str]:
        """The topic for each action."""
        own = {"pass": self.pass_topic, "review": self.review_topic, "block": self.block_topic}
        return {action: topic or self.output_topic for action, topic in own.items()}

    @property
    def input_topics(self) -> list[str]:
        return self.input_topic.split(",")

    @property
    def category_routes(self) -> dict[str, str]:
        """The extra topic for each category that has one."""
        routes = self.category_topics.split(",") if self.category_topics else []
        pairs = (route.split("=") for route in routes)
        return {category.strip(): topic.strip() for category, topic in pairs}

    @property
    def written_topics(self) -> set[str]:
        routed = self.category_routes.values()
        return {*self.verdict_topics.values(), *routed, self.dead_letter_topic}
