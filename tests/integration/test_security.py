"""TLS and logins against real servers, with certificates made for the test."""

import base64
import json
import time

import pytest
import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from harness.rig import Rig, scrape
from modstream_worker.stack.service import HOST, free_port, running

PASSWORD = "correct-horse-battery"
TEXT = "只有发帖人该看到的话"
LOGIN = "org.apache.kafka.common.security.{} required {};"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    for name in ("server", "client"):
        issued = authority.issue_cert(HOST)
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    # Java reads only PKCS #8 keys.
    key = load_pem_private_key((folder / "server.key").read_bytes(), None)
    pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "keystore.pem").write_bytes(pkcs8 + (folder / "server.pem").read_bytes())

    (folder / "password").write_text(PASSWORD + "\n")
    parts = [{"alg": "none"}, {"sub": "worker", "iat": time.time(), "exp": time.time() + 3600}]
    encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts]
    (folder / "token").write_bytes(b".".join([*encoded, b""]))
    return folder


@pytest.fixture(scope="module")
def rig(provider, files):
    kafka_port, redis_port = free_port(), free_port()
    listener = "listener.name.sasl_ssl"
    kafka = provider.Kafka(
        {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": files / "keystore.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": files / "ca.pem",
            f"{listener}.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
            f"{listener}.plain.sasl.jaas.config": LOGIN.format(
                "plain.PlainLoginModule", f'user_worker="{PASSWORD}"'
            ),
            f"{listener}.scram-sha-512.sasl.jaas.config": LOGIN.format(
                "scram.ScramLoginModule", ""
            ),
            f"{listener}.oauthbearer.sasl.jaas.config": LOGIN.format(
                "oauthbearer.OAuthBearerLoginModule", 'unsecuredLoginStringClaim_sub="broker"'
            ),
        },
        listeners={"SASL_SSL": kafka_port},
        format_arguments=["--add-scram", f"SCRAM-SHA-512=[name=worker,password={PASSWORD}]"],
    )
    redis = provider.Redis(
        [
            *("--tls-port", str(redis_port), "--requirepass", PASSWORD),
            *("--tls-cert-file", files / "server.pem", "--tls-key-file", files / "server.key"),
            *("--tls-ca-cert-file", files / "ca.pem"),
        ]
    )
    triton = provider.Triton(
        arguments=[
            "--grpc-use-ssl-mutual=true",
            f"--grpc-server-cert={files / 'server.pem'}",
            f"--grpc-server-key={files / 'server.key'}",
            f"--grpc-root-cert={files / 'ca.pem'}",
        ]
    )
    certificates = {"ca_file": "ca.pem", "cert_file": "client.pem", "key_file": "client.key"}
    settings = {
        f"{service}__{setting}": files / name
        for service in ("kafka", "redis", "triton")
        for setting, name in certificates.items()
    }
    with (
        running(kafka, redis, triton),
        Rig(
            kafka,
            kafka__bootstrap_servers=f"{HOST}:{kafka_port}",
            kafka__security_protocol="SASL_SSL",
            kafka__username="worker",
            kafka__password=PASSWORD,
            redis__url=f"rediss://{HOST}:{redis_port}",
            redis__password_file=files / "password",
            triton__url=triton.address,
            triton__tls=True,
            log_level="DEBUG",
            **settings,
        ) as rig,
    ):
        yield rig


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512", "OAUTHBEARER"])
def test_a_worker_runs_over_tls_and_shows_no_text_or_secret(rig, files, mechanism):
    before = len(rig.verdicts())
    worker = rig.worker(kafka__sasl_mechanism=mechanism, kafka__token_file=files / "token").ready()
    rig.send({"text": TEXT, "surface": TEXT}, TEXT.encode(), {"text": [TEXT]})
    rig.wait_until_committed()
    assert len(rig.verdicts()) == before + 1
    assert worker.metric("dependency_up") == 3

    shown = str(scrape(worker.port))
    worker.stop()
    shown += str([json.loads(line) for line in worker.log_text().splitlines()])
    for private in (TEXT, repr(TEXT.encode())[2:20], PASSWORD, (files / "token").read_text()):
        assert private not in shown


def test_oauth_extensions_reach_the_broker(rig, files):
    """The broker's validator for unsigned tokens takes any, so one that Kafka forbids is sent."""
    oauth = {"kafka__sasl_mechanism": "OAUTHBEARER", "kafka__token_file": files / "token"}
    rig.worker(
        kafka__sasl_extensions="logicalCluster=lkc-1,identityPoolId=p", **oauth
    ).ready().stop()
    assert "refused the login" in rig.worker(kafka__sasl_extensions="auth=x", **oauth).refusal()


@pytest.mark.parametrize("service", ["kafka", "redis", "triton"])
def test_a_certificate_from_another_authority_is_refused(rig, files, service):
    worker = rig.worker(**{f"{service}__ca_file": files / "other-ca.pem"})
    assert f"MODSTREAM_{service.upper()}__CA_FILE" in worker.refusal()


def test_a_certificate_for_another_name_is_refused(rig):
    servers = rig.environment["MODSTREAM_KAFKA__BOOTSTRAP_SERVERS"].replace(HOST, "localhost")
    assert "Hostname mismatch" in rig.worker(kafka__bootstrap_servers=servers).refusal()


@pytest.mark.parametrize("service", ["kafka", "redis"])
def test_a_refused_login_is_named_without_its_password(rig, service):
    worker = rig.worker(**{f"{service}__password": "mistyped", f"{service}__password_file": ""})
    assert f"{service.title()} refused the login" in worker.refusal()
    assert "mistyped" not in worker.log_text()
