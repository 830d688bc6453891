# Two hours of series in promtool's notation, a sample a minute. A fault replaces or adds series.
healthy:
  up{job="modstream-worker"}: 1+0x120
  modstream_dependency_up{dependency="kafka", job="modstream-worker"}: 1+0x120
  modstream_dependency_up{dependency="model", job="modstream-worker"}: 1+0x120
  modstream_dependency_up{dependency="redis", job="modstream-worker"}: 1+0x120
  modstream_dependency_up{dependency="registry", job="modstream-worker"}: 1+0x120
  modstream_dependency_up{dependency="kafka", job="modstream-worker", instance="b"}: 1+0x120
  modstream_dependency_up{dependency="outbox", job="modstream-review"}: 1+0x120
  modstream_unreadable_partitions: 0+0x118 1+0x1 # a leader is being elected
  modstream_lost_records_total{topic="texts"}: 5+0x120 # long ago
  modstream_review_oldest_item_age_seconds: 0+60x120
  modstream_oldest_record_age_seconds: 1+0x120
  modstream_lag_records{partition="0"}: 900000-5000x120 # large, but shrinking
  modstream_records_total: 0+1000x120
  modstream_dead_letters_total{reason="not_json"}: 0+1x120
  modstream_verdicts_total{action="pass"}: 0+989x120
  modstream_verdicts_total{action="block"}: 0+10x120
  modstream_policy_broken: 0+0x120
  modstream_model_info{digest="a"}: 1+0x120
  modstream_rebalances_total: 1+0x110 3+0x9 # one rollout
  modstream_http_request_seconds_count{status="200"}: 0+100x120
  modstream_http_request_seconds_count{status="400"}: 0+20x120
  nv_inference_request_success{model="modstream", instance="a"}: 0+100x120
  nv_inference_request_failure{model="modstream", instance="a"}: 0+1x120

faults:
  ModstreamNoWorker:
    up{job="modstream-worker"}: 1+0x110 0+0x9
  ModstreamModelDown:
    modstream_dependency_up{dependency="model", job="modstream-worker"}: 1+0x110 0+0x9
  ModstreamKafkaDown:
    modstream_dependency_up{dependency="kafka", job="modstream-worker"}: 1+0x110 0+0x9
  ModstreamPartitionUnreadable:
    modstream_unreadable_partitions: 0+0x110 1+0x9
  ModstreamRecordsLost:
    modstream_lost_records_total{topic="texts", instance="new"}: _x110 7+0x10
  ModstreamRegistryDown:
    modstream_dependency_up{dependency="registry", job="modstream-worker"}: 1+0x110 0+0x9
  ModstreamStuck:
    modstream_oldest_record_age_seconds: 1+0x100 60+60x19
  ModstreamFallingBehind:
    modstream_lag_records{partition="0"}: 0+500x120
  ModstreamDeadLetters:
    modstream_dead_letters_total{reason="not_json"}: 0+0x100 50+50x19
  ModstreamBlockingMore:
    modstream_verdicts_total{action="block"}: 0+10x90 1000+100x29
  ModstreamFlagsNothing:
    modstream_verdicts_total{action="block"}: 0+10x30 300+0x89
  ModstreamPolicyBroken:
    modstream_policy_broken: 0+0x115 1+0x4
  ModstreamMixedModels:
    modstream_model_info{digest="b"}: _x80 1+0x40
  ModstreamRebalancing:
    modstream_rebalances_total: 0+2x120
  ModstreamRedisDown:
    modstream_dependency_up{dependency="redis", job="modstream-worker"}: 1+0x100 0+0x19
  ModstreamHttpRefusing:
    modstream_http_request_seconds_count{status="429"}: 0+0x100 5+5x19
  ModstreamTritonFailing:
    nv_inference_request_failure{model="modstream", instance="a"}: 0+0x100 50+50x19
  ModstreamConsoleFailing:
    modstream_dependency_up{dependency="outbox", job="modstream-review"}: 1+0x100 0+0x19
  ModstreamReviewOverdue:
    modstream_review_oldest_item_age_seconds: 82000+60x120
