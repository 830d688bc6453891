"""A mistake in the set-up ends the worker with one line that names it."""

import pytest

from harness.rig import Rig
from modstream_worker.stack.service import HOST, free_port


@pytest.fixture(scope="module")
def rig(kafka, triton):
    with Rig(kafka, triton__url=triton.address) as rig:
        yield rig


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"kafka__review_topic": "absent"}, "has no topic absent"),
        ({"triton__model_name": "absent"}, "MODSTREAM_TRITON__MODEL_NAME"),
        ({"kafka__session_timeout_seconds": 3600}, "MODSTREAM_KAFKA__SESSION_TIMEOUT_SECONDS"),
        (
            {
                "kafka__bootstrap_servers": f"{HOST}:{free_port()}",
                "kafka__connect_timeout_seconds": 1,
            },
            "MODSTREAM_KAFKA__BOOTSTRAP_SERVERS",
        ),
    ],
)
def test_a_wrong_setting_is_named(rig, settings, named):
    assert named in rig.worker(**settings).refusal()


def test_a_worker_waits_for_triton_alive_but_not_ready_and_can_be_stopped(rig):
    worker = rig.worker(triton__url=f"{HOST}:{free_port()}")
    worker.wait_for_log("model is down")
    assert worker.passes("healthz")
    assert not worker.passes("readyz")
    worker.stop()
