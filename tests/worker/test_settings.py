import pytest

from harness.rig import variables
from modstream_worker.settings import SettingsError, load_settings


@pytest.fixture
def load(monkeypatch):
    def load(**settings):
        for name, value in variables(**settings).items():
            monkeypatch.setenv(name, value)
        return load_settings()

    return load


def test_nested_values_are_read_and_empty_ones_leave_the_default(load):
    settings = load(kafka__group_id=12, kafka__block_topic="blocked", redis__url="")
    assert settings.kafka.group_id == "12"
    assert settings.kafka.verdict_topics == {
        "pass": "verdicts",
        "review": "verdicts",
        "block": "blocked",
    }
    assert settings.redis.url is None


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (
            {"kafka_group_id": "g"},
            "MODSTREAM_KAFKA_GROUP_ID: unknown setting (did you mean MODSTREAM_KAFKA__GROUP_ID?)",
        ),
        ({"kafka": "{}"}, "MODSTREAM_KAFKA: unknown setting"),
        ({"kafka__delivery": "twice"}, "MODSTREAM_KAFKA__DELIVERY: "),
        ({"kafka__bootstrap_servers": "http://a:1"}, "MODSTREAM_KAFKA__BOOTSTRAP_SERVERS: "),
        ({"redis__url": "rediss://redis?ssl_cert_reqs=none"}, "MODSTREAM_REDIS__URL: "),
        ({"metrics__port": 70000}, "MODSTREAM_METRICS__PORT: "),
        ({"policy": "absent.toml"}, "MODSTREAM_POLICY: "),
        ({"triton__url": "http://triton:8001"}, "MODSTREAM_TRITON__URL: expected host:port"),
        ({"kafka__output_topic": "texts"}, "INPUT_TOPIC is also written to"),
        ({"kafka__pass_topic": "texts.dead"}, "DEAD_LETTER_TOPIC must differ"),
        ({"kafka__category_topics": "ads=texts.dead"}, "DEAD_LETTER_TOPIC must differ"),
        ({"kafka__input_topic": "posts,decisions"}, "DECISIONS_TOPIC must differ"),
        ({"kafka__decisions_topic": "verdicts"}, "DECISIONS_TOPIC must differ"),
        ({"kafka__block_topic": "decisions"}, "DECISIONS_TOPIC must differ"),
        ({"kafka__category_topics": "ads=decisions"}, "DECISIONS_TOPIC must differ"),
        ({"kafka__decisions_topic": "texts.dead"}, "DECISIONS_TOPIC must differ"),
        ({"kafka__decisions_topic": "policies"}, "DECISIONS_TOPIC must differ"),
        ({"kafka__username": "u", "kafka__password": "p"}, "a login needs SECURITY_PROTOCOL"),
        ({"kafka__security_protocol": "SASL_SSL"}, "needs USERNAME"),
        ({"triton__ca_file": __file__}, "MODSTREAM_TRITON__*: certificates are set but TLS is off"),
        ({"triton__url": "triton:8001", "model": "."}, "not both"),
    ],
)
def test_a_mistake_is_named_in_one_line(load, settings, expected):
    with pytest.raises(SettingsError) as caught:
        load(**settings)
    assert expected in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("kafka__bootstrap_servers", "a:9092 b:9092"),
        ("kafka__bootstrap_servers", "a:9092;b:9092"),
        ("kafka__bootstrap_servers", "user:hunter2@a:9092"),
        ("triton__url", "a:8001,b:8001"),
        ("triton__url", "a:80011"),
        ("triton__url", "user:hunter2@a:8001"),
        ("redis__url", "redis://:1234/hunter2@a:6379"),
        ("redis__url", "redis://default:73#hunter2@a"),
        ("redis__url", "redis://a:6379/db1"),
        ("redis__url", "redis://a..b:6379"),
    ],
)
def test_a_mistyped_address_is_refused_and_not_taken_for_an_outage(load, name, value):
    with pytest.raises(SettingsError, match=f"{name.upper()}: expected") as caught:
        load(**{name: value})
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("host", ["my_host-1", "a.svc.cluster.local.", "10.0.0.1", "[::1]"])
def test_every_kind_of_host_is_accepted(load, host):
    settings = load(
        kafka__bootstrap_servers=f"{host}:1, {host}:2",
        triton__url=f"dns:///{host}:3",
        redis__url=f"rediss://user:p%2F@ss@{host}:4/1",
    )
    assert settings.kafka.bootstrap_servers == f"{host}:1,{host}:2"


def test_every_mistake_is_named_at_once_and_no_value_is_shown(load):
    with pytest.raises(SettingsError, match=r"BATCH__IN_FLIGHT.*REDIS__URL") as caught:
        load(batch__in_flight=0, redis__url="user:hunter2@redis")
    assert "hunter2" not in str(caught.value)


def test_variables_that_kubernetes_injects_for_services_are_not_mistakes(load):
    injected = {
        "service_host": "10.0.0.1",
        "service_port_grpc": 8001,
        "port": "tcp://10.0.0.1:8001",
    }
    assert load(**{f"triton_{name}": value for name, value in injected.items()}).triton.url is None


def test_a_password_file_loses_only_what_an_editor_added(load, tmp_path):
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbf s3cret \r\n")
    assert load(redis__password_file=tmp_path / "password").redis.read_password() == " s3cret "
