from kafka.consumer.fetcher import ConsumerRecord


def record(value, key=None, headers=()):
    fields = {"topic": "texts", "partition": 2, "offset": 41, "key": key, "value": value}
    return ConsumerRecord(
        **dict.fromkeys(ConsumerRecord._fields) | fields | {"headers": [*headers]}
    )
