"""The cache in a real Redis Cluster of three nodes."""

from redis import Redis

from harness.rig import Rig
from harness.waiting import eventually
from modstream_worker.stack import free_port
from modstream_worker.stack.service import HOST
from tests.models import distinct_texts

SLOTS = 16_384


def start_cluster(services):
    buses = [free_port() for _ in range(3)]
    nodes = [services.redis(["--cluster-enabled", "yes", "--cluster-port", str(n)]) for n in buses]
    clients = [services.enter_context(Redis.from_url(node.url)) for node in nodes]
    for n, client in enumerate(clients):
        client.execute_command("CLUSTER ADDSLOTSRANGE", n * SLOTS // 3, (n + 1) * SLOTS // 3 - 1)
        client.execute_command("CLUSTER MEET", HOST, nodes[0].port, buses[0])
    for client in clients:
        eventually(lambda client=client: client.cluster("INFO")["cluster_state"] == "ok")
    return nodes, clients


def test_a_cluster_serves_the_cache_and_a_lost_node_loses_no_verdict(kafka, triton, services):
    nodes, clients = start_cluster(services)
    rig = services.enter_context(Rig(kafka, triton__url=triton.address, redis__url=nodes[0].url))
    worker, texts, rounds = rig.worker(), distinct_texts(100), 0

    def hits_in_a_round():
        nonlocal rounds
        rounds, before = rounds + 1, worker.ready().metric("cache_lookups_total", result="hit")
        rig.send_texts(texts)
        rig.wait_until_committed()
        return worker.metric("cache_lookups_total", result="hit") - before

    assert hits_in_a_round() == 0
    assert all(client.keys("modstream:*:*") for client in clients)
    eventually(lambda: hits_in_a_round() == len(texts))

    for lose, restore in [(nodes[0].kill, nodes[0].start), (nodes[1].pause, nodes[1].resume)]:
        lose()
        hits_in_a_round()
        assert not worker.metric("dependency_up", dependency="redis")
        restore()
        eventually(lambda: worker.metric("dependency_up", dependency="redis"))
        eventually(lambda: hits_in_a_round() == len(texts))

    verdicts = rig.verdicts()
    assert sorted(verdict["id"] for verdict in verdicts) == sorted([*range(len(texts))] * rounds)
    first = {verdict["id"]: verdict["score"] for verdict in verdicts}
    assert all(abs(verdict["score"] - first[verdict["id"]]) < 0.01 for verdict in verdicts)
    assert rig.read(rig.dead) == []
