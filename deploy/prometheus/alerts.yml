# Figures of jobs come from SQL, so every API process reports the same: take their max, never their sum.
groups:
  - name: foreword
    rules:
      - alert: ForewordApiDown
        expr: absent(up{job="foreword"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No API process answers.
          runbook: docs/operations.md#forewordapidown

      - alert: ForewordDatabaseDown
        expr: min(foreword_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: An API process cannot reach the database.
          runbook: docs/operations.md#foreworddatabasedown

      - alert: ForewordDatabaseDamaged
        expr: max(foreword_database_damaged) == 1
        labels: {severity: critical}
        annotations:
          summary: The database's files are damaged.
          runbook: docs/operations.md#foreworddatabasedamaged

      - alert: ForewordIndexDown
        expr: sum(rate(foreword_fallbacks_total{part="index"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Reads are going on without Qdrant.
          runbook: docs/operations.md#forewordindexdown

      - alert: ForewordJobFailing
        expr: max by (job) (foreword_job_failed) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Work of the {{ $labels.job }} job was given up on.
          runbook: docs/operations.md#forewordjobfailing

      - alert: ForewordBacklogOld
        # Kinds of work that go through every user or memory take long by design.
        expr: >-
          max by (job) (
            foreword_work_backlog_age_seconds{job=~"index|extract|compress", kind!~"reread|reweigh|mask_stored"}
          ) > 15 * 60
          or max by (job) (foreword_job_backlog_age_seconds) > 3 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Work of the {{ $labels.job }} job has waited too long.
          runbook: docs/operations.md#forewordbacklogold

      - alert: ForewordForgettingLate
        expr: >-
          max by (kind) (foreword_work_backlog_age_seconds{kind=~"withdraw|purge_memories|purge_user"}) > 10 * 60
          or max by (kind) (foreword_work_backlog_age_seconds{kind=~"mask_stored|scrub_database"}) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Work of the kind {{ $labels.kind }}, which removes or hides what users said, is late.
          runbook: docs/operations.md#forewordforgettinglate

      # A job that never ran reports 0. That counts only once the fleet is old enough to have run it.
      - alert: ForewordNightMissed
        expr: >-
          time() - max(foreword_job_last_success_timestamp_seconds{job="consolidate"}) > 26 * 3600
          and (
            max(foreword_job_last_success_timestamp_seconds{job="consolidate"}) > 0
            or max(foreword_database_up offset 26h)
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Consolidation has not run for more than a day.
          runbook: docs/operations.md#forewordnightmissed

      - alert: ForewordExpiryOverdue
        expr: >-
          time() - max(foreword_job_last_success_timestamp_seconds{job="expire"}) > 3 * 3600
          and (
            max(foreword_job_last_success_timestamp_seconds{job="expire"}) > 0
            or max(foreword_database_up offset 3h)
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The hourly expiry has not run for three hours.
          runbook: docs/operations.md#forewordexpiryoverdue

      - alert: ForewordSlowReads
        expr: >-
          histogram_quantile(0.99, sum by (operation, le) (
            rate(foreword_request_seconds_bucket{operation=~"search|context"}[5m])
          )) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 1 in 100 {{ $labels.operation }} calls takes over half a second.
          runbook: docs/operations.md#forewordslowreads

      - alert: ForewordGatewayWithoutMemory
        expr: >-
          sum(rate(foreword_gateway_requests_total{memory!="used"}[5m]))
          / sum(rate(foreword_gateway_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: More than 1 in 20 gateway requests goes on without memory.
          runbook: docs/operations.md#forewordgatewaywithoutmemory

      - alert: ForewordGatewayRepliesLost
        expr: >-
          sum(rate(foreword_fallbacks_total{part="reply"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The gateway cannot store replies.
          runbook: docs/operations.md#forewordgatewayreplieslost

      - alert: ForewordGatewayUpstreamFailing
        expr: >-
          sum(rate(foreword_upstream_answers_total{outcome=~"failed|unreachable|broken"}[5m]))
          / sum(rate(foreword_upstream_answers_total{outcome!="broken"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 1 in 10 requests to the upstreams fails.
          runbook: docs/operations.md#forewordgatewayupstreamfailing

      - alert: ForewordGatewaySlow
        expr: >-
          histogram_quantile(0.95, sum by (le) (rate(foreword_stage_seconds_bucket{stage="gateway"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The gateway adds over half a second to more than 1 in 20 requests.
          runbook: docs/operations.md#forewordgatewayslow

      - record: foreword:cache_hit_rate:1h
        expr: >-
          sum(rate(foreword_prompt_tokens_total{cache="read"}[1h])) / sum(rate(foreword_prompt_tokens_total[1h]))
          and sum(increase(foreword_prompt_tokens_total[1h])) > 100000

      - alert: ForewordCacheHitRateFalling
        expr: foreword:cache_hit_rate:1h < 0.7 * avg_over_time(foreword:cache_hit_rate:1h[1d] offset 1h)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Models read much less of each prompt from their cache than over the last day.
          runbook: docs/operations.md#forewordcachehitratefalling
