# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: the API is down only when every replica is
    interval: 1m
    input_series:
      - {series: 'up{job="foreword", instance="a"}', values: 1x4 0x20}
      - {series: 'up{job="foreword", instance="b"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: ForewordApiDown, eval_time: 9m}
      - alertname: ForewordApiDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No API process answers.
              runbook: docs/operations.md#forewordapidown

  - name: a restart of the database is no outage
    interval: 1m
    input_series:
      - {series: foreword_database_up, values: 1 0 1x5 0x10}
    alert_rule_test:
      - {alertname: ForewordDatabaseDown, eval_time: 1m}
      - alertname: ForewordDatabaseDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: An API process cannot reach the database.
              runbook: docs/operations.md#foreworddatabasedown

  - name: damage is told of at once
    interval: 1m
    input_series:
      - {series: foreword_database_damaged, values: 0x4 1x5}
    alert_rule_test:
      - {alertname: ForewordDatabaseDamaged, eval_time: 3m}
      - alertname: ForewordDatabaseDamaged
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The database's files are damaged.
              runbook: docs/operations.md#foreworddatabasedamaged

  - name: one read without the index is no outage
    interval: 1m
    input_series:
      - {series: 'foreword_fallbacks_total{part="index"}', values: 0 1x20 2+3x20}
    alert_rule_test:
      - {alertname: ForewordIndexDown, eval_time: 12m}
      - alertname: ForewordIndexDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Reads are going on without Qdrant.
              runbook: docs/operations.md#forewordindexdown

  - name: two replicas report one failure once
    interval: 1m
    input_series:
      - {series: 'foreword_job_failed{job="compress", instance="a"}', values: 0x9 1x10}
      - {series: 'foreword_job_failed{job="compress", instance="b"}', values: 0x9 1x10}
      - {series: 'foreword_job_failed{job="index", instance="a"}', values: 0x20}
    alert_rule_test:
      - {alertname: ForewordJobFailing, eval_time: 9m}
      - alertname: ForewordJobFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: compress}
            exp_annotations:
              summary: Work of the compress job was given up on.
              runbook: docs/operations.md#forewordjobfailing

  - name: indexing is late sooner than consolidation, or than reading a store again
    interval: 1m
    input_series:
      - {series: 'foreword_work_backlog_age_seconds{job="index", kind="index_memories"}', values: 0+60x30 0x200}
      - {series: 'foreword_work_backlog_age_seconds{job="extract", kind="reread"}', values: 0+60x100 0x130}
      - {series: 'foreword_job_backlog_age_seconds{job="extract"}', values: 0+60x100 0x130}
      - {series: 'foreword_job_backlog_age_seconds{job="consolidate"}', values: 0+60x230}
    alert_rule_test:
      - {alertname: ForewordBacklogOld, eval_time: 14m}
      - alertname: ForewordBacklogOld
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: index}
            exp_annotations:
              summary: Work of the index job has waited too long.
              runbook: docs/operations.md#forewordbacklogold
      - alertname: ForewordBacklogOld
        eval_time: 200m
        exp_alerts:
          - exp_labels: {severity: warning, job: consolidate}
            exp_annotations:
              summary: Work of the consolidate job has waited too long.
              runbook: docs/operations.md#forewordbacklogold

  - name: the schedule stops
    interval: 1m
    input_series:
      - {series: 'foreword_job_last_success_timestamp_seconds{job="consolidate"}', values: 60x1700}
      - {series: 'foreword_job_last_success_timestamp_seconds{job="expire"}', values: 60x1700}
    alert_rule_test:
      - {alertname: ForewordExpiryOverdue, eval_time: 2h}
      - alertname: ForewordExpiryOverdue
        eval_time: 4h
        exp_alerts: &expiry
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The hourly expiry has not run for three hours.
              runbook: docs/operations.md#forewordexpiryoverdue
      - {alertname: ForewordNightMissed, eval_time: 25h}
      - alertname: ForewordNightMissed
        eval_time: 27h
        exp_alerts: &night
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Consolidation has not run for more than a day.
              runbook: docs/operations.md#forewordnightmissed

  - name: a fleet that starts at hour 30 has missed nothing, until its schedule fails to start
    interval: 1m
    input_series:
      - {series: foreword_database_up, values: _x1800 1x1700}
      - {series: 'foreword_job_last_success_timestamp_seconds{job="consolidate"}', values: _x1800 0x1700}
      - {series: 'foreword_job_last_success_timestamp_seconds{job="expire"}', values: _x1800 0x1700}
    alert_rule_test:
      - {alertname: ForewordExpiryOverdue, eval_time: 32h}
      - {alertname: ForewordExpiryOverdue, eval_time: 34h, exp_alerts: *expiry}
      - {alertname: ForewordNightMissed, eval_time: 55h}
      - {alertname: ForewordNightMissed, eval_time: 57h, exp_alerts: *night}

  - name: one read in ten turns slow
    interval: 1m
    input_series:
      - {series: 'foreword_request_seconds_bucket{operation="context", le="0.5"}', values: 0+100x20 2090+90x20}
      - {series: 'foreword_request_seconds_bucket{operation="context", le="2.5"}', values: 0+100x41}
      - {series: 'foreword_request_seconds_bucket{operation="context", le="+Inf"}', values: 0+100x41}
    alert_rule_test:
      - {alertname: ForewordSlowReads, eval_time: 20m}
      - alertname: ForewordSlowReads
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, operation: context}
            exp_annotations:
              summary: More than 1 in 100 context calls takes over half a second.
              runbook: docs/operations.md#forewordslowreads

  - name: the hit rate falls from nine tenths to one
    interval: 1m
    input_series:
      - {series: 'foreword_prompt_tokens_total{cache="read"}', values: 0+9000x360 3241000+1000x120}
      - {series: 'foreword_prompt_tokens_total{cache="write"}', values: 0+1000x360 369000+9000x120}
    alert_rule_test:
      - {alertname: ForewordCacheHitRateFalling, eval_time: 6h}
      - alertname: ForewordCacheHitRateFalling
        eval_time: 7h30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Models read much less of each prompt from their cache than over the last day.
              runbook: docs/operations.md#forewordcachehitratefalling

  - name: a request to forget is late sooner than masking
    interval: 1m
    input_series:
      - {series: 'foreword_work_backlog_age_seconds{job="extract", kind="withdraw"}', values: 0+60x30}
      - {series: 'foreword_work_backlog_age_seconds{job="index", kind="mask_stored"}', values: 0+60x30}
    alert_rule_test:
      - {alertname: ForewordForgettingLate, eval_time: 10m}
      - alertname: ForewordForgettingLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, kind: withdraw}
            exp_annotations:
              summary: Work of the kind withdraw, which removes or hides what users said, is late.
              runbook: docs/operations.md#forewordforgettinglate

  - name: masking a store may take an hour
    interval: 1m
    input_series:
      - {series: 'foreword_work_backlog_age_seconds{job="index", kind="mask_stored"}', values: 0+60x80}
    alert_rule_test:
      - {alertname: ForewordForgettingLate, eval_time: 60m}
      - alertname: ForewordForgettingLate
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, kind: mask_stored}
            exp_annotations:
              summary: Work of the kind mask_stored, which removes or hides what users said, is late.
              runbook: docs/operations.md#forewordforgettinglate

  - name: the share of chats without memory grows from 1 in 100 to 1 in 6
    interval: 1m
    input_series:
      - {series: 'foreword_gateway_requests_total{memory="used"}', values: 0+100x41}
      - {series: 'foreword_gateway_requests_total{memory="slow"}', values: 0+1x20 40+20x20}
    alert_rule_test:
      - {alertname: ForewordGatewayWithoutMemory, eval_time: 20m}
      - alertname: ForewordGatewayWithoutMemory
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: More than 1 in 20 gateway requests goes on without memory.
              runbook: docs/operations.md#forewordgatewaywithoutmemory

  - name: one reply that is not stored is no outage
    interval: 1m
    input_series:
      - {series: 'foreword_fallbacks_total{part="reply"}', values: 0 1x20 2+3x20}
    alert_rule_test:
      - {alertname: ForewordGatewayRepliesLost, eval_time: 12m}
      - alertname: ForewordGatewayRepliesLost
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The gateway cannot store replies.
              runbook: docs/operations.md#forewordgatewayreplieslost

  - name: requests that an upstream refuses are the application's concern
    interval: 1m
    input_series:
      - {series: 'foreword_upstream_answers_total{outcome="answered"}', values: 0+100x41}
      - {series: 'foreword_upstream_answers_total{outcome="refused"}', values: 0+50x41}
      - {series: 'foreword_upstream_answers_total{outcome="unreachable"}', values: 0x20 50+50x20}
    alert_rule_test:
      - {alertname: ForewordGatewayUpstreamFailing, eval_time: 20m}
      - alertname: ForewordGatewayUpstreamFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than 1 in 10 requests to the upstreams fails.
              runbook: docs/operations.md#forewordgatewayupstreamfailing

  - name: one gateway request in five turns slow
    interval: 1m
    input_series:
      - {series: 'foreword_stage_seconds_bucket{stage="gateway", le="0.5"}', values: 0+100x20 2080+80x20}
      - {series: 'foreword_stage_seconds_bucket{stage="gateway", le="2.5"}', values: 0+100x41}
      - {series: 'foreword_stage_seconds_bucket{stage="gateway", le="+Inf"}', values: 0+100x41}
    alert_rule_test:
      - {alertname: ForewordGatewaySlow, eval_time: 20m}
      - alertname: ForewordGatewaySlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The gateway adds over half a second to more than 1 in 20 requests.
              runbook: docs/operations.md#forewordgatewayslow
