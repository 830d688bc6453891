"""Faults of a three-broker cluster. The stream must flow again before a broker comes back."""

import time

from harness.waiting import eventually

PATIENCE_SECONDS = 300
REFUSING_SECONDS = 3
GROUP_LOG, TRANSACTION_LOG = "__consumer_offsets", "__transaction_state"


class BrokerFaults:
    """Each method named in `FAULTS` breaks the cluster that `rigs` share, and mends it."""

    FAULTS = (
        "kill_leader",
        "freeze_leader",
        "kill_coordinator",
        "freeze_coordinator",
        "kill_transaction_coordinator",
        "freeze_transaction_coordinator",
        "restart_brokers_in_turn",
        "lose_in_sync_replicas",
    )

    def __init__(self, rigs, rng):
        self._rigs, self._rng = rigs, rng
        self._rig = rig = rigs[0]
        rig.open_producer(transactional_id=rig.name).init_transactions()  # which creates its log
        self._topics = [topic for rig in rigs for topic in (rig.input, rig.output, rig.dead)]

    def kill_leader(self):
        self._kill(self._leader(self._rng.choice(self._topics)))

    def freeze_leader(self):
        self._freeze(self._leader(self._rng.choice(self._topics)))

    def kill_coordinator(self):
        self._kill(self._leader(GROUP_LOG))

    def freeze_coordinator(self):
        self._freeze(self._leader(GROUP_LOG))

    def kill_transaction_coordinator(self):
        self._kill(self._leader(TRANSACTION_LOG))

    def freeze_transaction_coordinator(self):
        self._freeze(self._leader(TRANSACTION_LOG))

    def restart_brokers_in_turn(self):
        for broker in self._rig.kafka.brokers:
            broker.stop()
            broker.start()
            self._wait_until_in_sync()

    def lose_in_sync_replicas(self):
        """The brokers refuse verdicts with NOT_ENOUGH_REPLICAS, and still take input."""
        self._require_in_sync_replicas(3)
        broker = self._rng.choice(self._rig.kafka.brokers)
        broker.stop()
        time.sleep(REFUSING_SECONDS)
        broker.start()
        self._wait_until_in_sync()
        self._require_in_sync_replicas(2)

    def _leader(self, topic):
        return eventually(lambda: self._rng.choice(list(self._rig.leaders(topic).values())))

    def _kill(self, broker):
        broker.kill()
        self._carry_on_without(broker)
        broker.start()
        self._wait_until_in_sync()

    def _freeze(self, broker):
        broker.pause()
        self._carry_on_without(broker)
        broker.resume()
        self._wait_until_in_sync()

    def _carry_on_without(self, broker):
        def is_replaced():
            leaders = {each for topic in self._topics for each in self._rig.leaders(topic).values()}
            return leaders.isdisjoint({broker, None})

        eventually(is_replaced, PATIENCE_SECONDS)
        for rig in self._rigs:
            rig.wait_until_caught_up(PATIENCE_SECONDS)

    def _wait_until_in_sync(self):
        topics = (*self._topics, GROUP_LOG, TRANSACTION_LOG)
        eventually(lambda: all(map(self._rig.is_in_sync, topics)), PATIENCE_SECONDS)

    def _require_in_sync_replicas(self, count):
        for rig in self._rigs:
            rig.require_in_sync_replicas(count)
