# Compose reads the part below `spec:` as a plain rule file, so `spec` must stay last.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: modstream
spec:
  groups:
    - name: modstream
      rules:
        - alert: ModstreamNoWorker
          expr: absent(up{job="modstream-worker"} == 1)
          for: 2m
          labels: { severity: critical }
          annotations:
            summary: No worker is running, so nothing is being moderated
            runbook_url: docs/runbook.md#modstreamnoworker
        - alert: ModstreamModelDown
          expr: max by (job) (modstream_dependency_up{dependency="model"}) == 0
          for: 2m
          labels: { severity: critical }
          annotations:
            summary: No replica of {{ $labels.job }} can reach a working model
            runbook_url: docs/runbook.md#modstreammodeldown
        - alert: ModstreamKafkaDown
          expr: min(modstream_dependency_up{dependency="kafka"}) == 0
          for: 2m
          labels: { severity: critical }
          annotations:
            summary: A worker cannot reach Kafka, or cannot write to it
            runbook_url: docs/runbook.md#modstreamkafkadown
        - alert: ModstreamPartitionUnreadable
          expr: max(modstream_unreadable_partitions) > 0
          for: 2m
          labels: { severity: critical }
          annotations:
            summary: An input partition has no leader that answers
            runbook_url: docs/runbook.md#modstreampartitionunreadable
        - alert: ModstreamRecordsLost
          expr: >- # a new worker may count a loss before it is first scraped
            sum by (topic) (
              increase(modstream_lost_records_total[1h]) > 0
              or (modstream_lost_records_total > 0 unless modstream_lost_records_total offset 1h)
            )
          labels: { severity: critical }
          annotations:
            summary: Kafka deleted records of {{ $labels.topic }} before they were moderated
            runbook_url: docs/runbook.md#modstreamrecordslost
        - alert: ModstreamRegistryDown
          expr: min(modstream_dependency_up{dependency="registry"}) == 0
          for: 2m
          labels: { severity: critical }
          annotations:
            summary: A worker has paused, because it cannot get a schema
            runbook_url: docs/runbook.md#modstreamregistrydown
        - alert: ModstreamStuck
          expr: max(modstream_oldest_record_age_seconds) > 300
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: Texts have waited over five minutes for a verdict
            runbook_url: docs/runbook.md#modstreamstuck
        - alert: ModstreamFallingBehind
          expr: >-
            sum(modstream_lag_records) > 10000
            and sum(modstream_lag_records) > sum(modstream_lag_records offset 5m)
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: The backlog is large and growing
            runbook_url: docs/runbook.md#modstreamfallingbehind
        - alert: ModstreamDeadLetters
          expr: >-
            sum(rate(modstream_dead_letters_total[5m]))
            / sum(rate(modstream_records_total[5m])) > 0.01
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: Over 1% of records become dead letters
            runbook_url: docs/runbook.md#modstreamdeadletters
        - alert: ModstreamBlockingMore
          expr: >-
            sum(rate(modstream_verdicts_total{action="block"}[15m]))
            / sum(rate(modstream_verdicts_total[15m]))
            > 0.02 + 2 * sum(rate(modstream_verdicts_total{action="block"}[6h] offset 1h))
            / sum(rate(modstream_verdicts_total[6h] offset 1h))
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: The share of texts blocked has more than doubled
            runbook_url: docs/runbook.md#modstreamblockingmore
        - alert: ModstreamFlagsNothing
          expr: >-
            sum(increase(modstream_verdicts_total{action="pass"}[1h])) > 10000
            unless sum(increase(modstream_verdicts_total{action!="pass"}[1h])) > 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: An hour of traffic has passed without one review or block
            runbook_url: docs/runbook.md#modstreamflagsnothing
        - alert: ModstreamPolicyBroken
          expr: max(modstream_policy_broken) == 1
          for: 1m
          labels: { severity: warning }
          annotations:
            summary: The policy file is broken, and the last good one still applies
            runbook_url: docs/runbook.md#modstreampolicybroken
        - alert: ModstreamMixedModels
          expr: count(count by (digest) (modstream_model_info)) > 1
          for: 30m
          labels: { severity: warning }
          annotations:
            summary: Replicas answer with different models
            runbook_url: docs/runbook.md#modstreammixedmodels
        - alert: ModstreamRebalancing
          expr: max(increase(modstream_rebalances_total[10m])) > 10
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: The consumer group keeps rebalancing
            runbook_url: docs/runbook.md#modstreamrebalancing
        - alert: ModstreamRedisDown
          expr: min(modstream_dependency_up{dependency="redis"}) == 0
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: Redis is out of use, so the model scores every text
            runbook_url: docs/runbook.md#modstreamredisdown
        - alert: ModstreamHttpRefusing
          expr: >-
            sum(rate(modstream_http_request_seconds_count{status=~"429|5.."}[5m]))
            / sum(rate(modstream_http_request_seconds_count[5m])) > 0.01
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: Over 1% of HTTP checks get no verdict
            runbook_url: docs/runbook.md#modstreamhttprefusing
        - alert: ModstreamTritonFailing
          expr: >-
            sum by (instance) (rate(nv_inference_request_failure{model="modstream"}[5m]))
            > 0.05 * sum by (instance) (rate(nv_inference_request_success{model="modstream"}[5m]))
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: Triton at {{ $labels.instance }} fails many requests
            runbook_url: docs/runbook.md#modstreamtritonfailing
        - alert: ModstreamConsoleFailing
          expr: min by (dependency) (modstream_dependency_up{dependency=~"intake|outbox|upkeep"}) == 0
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: The review console's {{ $labels.dependency }} keeps failing
            runbook_url: docs/runbook.md#modstreamconsolefailing
        - alert: ModstreamReviewOverdue
          expr: max(modstream_review_oldest_item_age_seconds) > 86400
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: A text has waited over a day for a reviewer
            runbook_url: docs/runbook.md#modstreamreviewoverdue
