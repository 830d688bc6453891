"""Every patch to kafka-python, and every use of its private names.

The patches are subclasses, so importing them changes nothing in the library. For each one,
tests/integration/test_kafka_patches.py shows the fault in the library's own class, and so fails
once the patch can go.
"""
