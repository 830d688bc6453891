import subprocess
import uuid

from harness.rig import MODSTREAM, Rig, variables
from harness.waiting import eventually
from modstream.policy import load_policy
from modstream_worker.kafka.topics import describe_topics
from modstream_worker.settings import KafkaSettings


def test_a_digest_leads_back_to_the_policy_after_its_worker_and_files_are_gone(kafka, tmp_path):
    path, terms = tmp_path / "policy.toml", tmp_path / "terms.txt"
    path.write_text('[[lists]]\nkind = "deny"\nfile = "terms.txt"')
    terms.write_text("\n".join(f"term{number}" for number in range(20_000)))  # several records
    digest, topic = load_policy(path).digest, f"policies-{uuid.uuid4().hex[:8]}"
    with Rig(kafka, kafka__policy_topic=topic) as rig:
        worker = rig.worker(policy=path).ready()
        eventually(lambda: f"policy {digest} is stored" in worker.log_text())
        worker.stop()
    terms.unlink()

    settings = variables(kafka__bootstrap_servers=kafka.address, kafka__policy_topic=topic)
    command = [*MODSTREAM, "policy", "show", digest]
    path.write_bytes(subprocess.run(command, env=settings, capture_output=True, check=True).stdout)
    assert load_policy(path).digest == digest
    described = describe_topics(KafkaSettings(bootstrap_servers=kafka.address), [topic])
    assert described[topic].needs_keys  # compacted, so retention never deletes a policy
