"""Kafka clients, set up for this product."""
