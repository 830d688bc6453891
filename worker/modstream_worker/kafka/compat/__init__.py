"""Every patch to kafka-python."""
