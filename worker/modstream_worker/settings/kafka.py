"""Brokers, topics and delivery."""

import re
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, FilePath, field_validator, model_validator

from modstream_worker.kafka.times import parse_time
from modstream_worker.settings.sections import (
    TOPIC,
    Login,
    Seconds,
    TopicName,
    comma_separated,
    is_address,
)

_ROUTE = rf" *[^=,]+= *{TOPIC} *"
_EXTENSION = r" *[A-Za-z]+ *=[ -+\--~]+"  # RFC 7628's keys and values, without commas


class KafkaSettings(Login):
    bootstrap_servers: str = "localhost:9092"
    """Brokers as `host:port`, separated by commas"""
    input_topic: str = "texts"
    """Topics to moderate, separated by commas"""
    start_from: str = "earliest"
    """Where a new group starts: `earliest`, `now`, an age (`2h`) or a time (`2025-03-01T08:00Z`)"""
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
    policy_topic: TopicName = "policies"
    """Compacted topic that keeps each policy's content under its digest; created if missing"""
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
    sasl_extensions: Annotated[str, Field(pattern=rf"^{_EXTENSION}(,{_EXTENSION})*$")] | None = None
    """Sent with the OAUTHBEARER token, as `logicalCluster=lkc-1,identityPoolId=pool-1`"""

    @field_validator("bootstrap_servers")
    @classmethod
    def _check_addresses(cls, servers: str) -> str:
        addresses = [address.strip() for address in servers.split(",")]
        if not all(map(is_address, addresses)):
            raise ValueError("expected host:port, separated by commas")
        return ",".join(addresses)

    @field_validator("input_topic")
    @classmethod
    def _check_input_topics(cls, topics: str) -> str:
        names = dict.fromkeys(name.strip() for name in topics.split(","))
        if not all(re.fullmatch(TOPIC, name) for name in names):
            raise ValueError("expected names of letters, digits and ._-, separated by commas")
        return ",".join(names)

    @field_validator("start_from")
    @classmethod
    def _check_start(cls, start: str) -> str:
        if start != "earliest":
            parse_time(start)
        return start

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        if self.written_topics.intersection(self.input_topics):
            raise ValueError("INPUT_TOPIC is also written to, which would loop for ever")
        if self.policy_topic in {*self.input_topics, *self.written_topics}:
            raise ValueError("POLICY_TOPIC must differ from the other topics")
        for_verdicts = {*self.verdict_topics.values(), *self.category_routes.values()}
        if self.dead_letter_topic in for_verdicts:
            raise ValueError("DEAD_LETTER_TOPIC must differ from the topics for verdicts")
        if self.decisions_topic in {*self.input_topics, *self.written_topics, self.policy_topic}:
            raise ValueError(
                "DECISIONS_TOPIC must differ from the input, verdict, dead-letter and policy topics"
            )
        return self

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        self._require_tls(self.uses_tls, "set SECURITY_PROTOCOL to SSL or SASL_SSL")
        has_password = self.password or self.password_file
        if self.sasl_extensions and not (self.uses_sasl and self.sasl_mechanism == "OAUTHBEARER"):
            raise ValueError("SASL_EXTENSIONS need a login with SASL_MECHANISM OAUTHBEARER")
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
        return _pairs(self.category_topics)

    @property
    def oauth_extensions(self) -> dict[str, str]:
        return _pairs(self.sasl_extensions)

    @property
    def written_topics(self) -> set[str]:
        routed = self.category_routes.values()
        return {*self.verdict_topics.values(), *routed, self.dead_letter_topic}

    def start_time(self) -> datetime | None:
        """None for the earliest record. `now` and ages count from this call."""
        return None if self.start_from == "earliest" else parse_time(self.start_from)


def _pairs(listed: str | None) -> dict[str, str]:
    pairs = (pair.split("=", 1) for pair in comma_separated(listed))
    return {name.strip(): value.strip() for name, value in pairs}
