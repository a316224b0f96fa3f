# For `promtool test rules`. Process 1 has each fault, and process 2 has none.
rule_files: [../../packaging/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'libprof_deadlocks{pid="1",program="a"}', values: 0 0 1x300}
      - {series: 'libprof_deadlocks{pid="2",program="b"}', values: 0 1 0x300}
      - {series: 'libprof_heap_live_bytes{pid="1",program="a"}', values: 1e8+1e6x300}
      - {series: 'libprof_heap_live_bytes{pid="2",program="b"}', values: 1e8x100 9e8x50 1e8x150}
      - {series: 'libprof_top_lock_wait_seconds_total{pid="1",program="a",lock="q"}', values: 0+180x300}
      - {series: 'libprof_top_lock_wait_seconds_total{pid="2",program="b",lock="q"}', values: 0+6x300}
      - {series: 'libprof_resident_bytes{pid="1",program="a",part="allocator-free"}', values: 9e8x300}
      - {series: 'libprof_resident_bytes{pid="1",program="a",part="heap"}', values: 1e8x300}
      - {series: 'libprof_resident_bytes{pid="2",program="b",part="allocator-free"}', values: 9e8x300}
      - {series: 'libprof_resident_bytes{pid="2",program="b",part="heap"}', values: 9e9x300}
    promql_expr_test:
      - expr: count by (alertname, pid) (ALERTS{alertstate="firing"})
        eval_time: 280m
        exp_samples:
          - {labels: '{alertname="LibprofDeadlock",pid="1"}', value: 1}
          - {labels: '{alertname="LibprofHeapGrowing",pid="1"}', value: 1}
          - {labels: '{alertname="LibprofLockContention",pid="1"}', value: 1}
          - {labels: '{alertname="LibprofFreeButResident",pid="1"}', value: 1}
