# Prometheus rules for one stack. docs/operations.md says what to do about each.
groups:
  - name: berth
    rules:
      - alert: BerthStageDown
        expr: |
          max by (stage) (berth_stage_active) == 0
            or absent(berth_stage_active{stage="watcher"})
            or absent(berth_stage_active{stage="queue-sorter"})
            or absent(berth_stage_active{stage="filter-scorer"})
            or absent(berth_stage_active{stage="replica-assigner"})
            or absent(berth_stage_active{stage="binder"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Berth's {{ $labels.stage }} has no active copy, so no pod is being placed.
      - alert: BerthStageWaiting
        expr: max by (stage) (berth_stage_waiting) == 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Berth's {{ $labels.stage }} cannot work. `berth status` says what it waits for.
      - alert: BerthStageStalled
        expr: |
          max by (stage, instance) (
            berth_stage_lag_records > 0 unless rate(berth_stage_records_total[2m]) > 0
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A copy of Berth's {{ $labels.stage }} has records waiting and reads none.
      - alert: BerthStageRebuilding
        expr: increase(berth_stage_rebuilds_total[10m]) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A copy of Berth's {{ $labels.stage }} keeps dropping its state and starting again.
      - alert: BerthPodWaitingTooLong
        expr: |
          max(
            berth_oldest_pending_pod_seconds{queue="active"}
              and on (instance) berth_stage_active{stage="queue-sorter"} == 1
          ) > 120
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A pod has waited {{ $value | humanizeDuration }} for its turn or its bind.
      - alert: BerthPodUnschedulable
        expr: |
          max(
            berth_oldest_pending_pod_seconds{queue="unschedulable"}
              and on (instance) berth_stage_active{stage="queue-sorter"} == 1
          ) > 1800
        for: 3m
        labels: {severity: info}
        annotations:
          summary: A pod has fitted no node for {{ $value | humanizeDuration }}.
      - alert: BerthDeadLetters
        # A series is born with its first dead letter, which increase() alone would miss.
        expr: |
          max by (stage, topic) (
            increase(berth_dead_letters_total[15m]) > 0
              or (berth_dead_letters_total > 0 unless berth_dead_letters_total offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: Berth's {{ $labels.stage }} could not use a record of the topic {{ $labels.topic }}.
