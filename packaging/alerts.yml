# Prometheus's alert rules for `analyzer serve`.
groups:
  - name: libprof
    rules:
      - alert: LibprofDeadlock
        expr: libprof_deadlocks > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.program }} is deadlocked; see analyzer --pid {{ $labels.pid }}"
      - alert: LibprofHeapGrowing
        # The least of an hour, so that a burst is no growth.
        expr: >-
          min_over_time(libprof_heap_live_bytes[1h])
          > 1.1 * min_over_time(libprof_heap_live_bytes[1h] offset 1h) + 16 * 2^20
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "The heap of {{ $labels.program }} keeps growing; see analyzer --pid {{ $labels.pid }} --scan"
      - alert: LibprofLockContention
        expr: rate(libprof_top_lock_wait_seconds_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "On average, more than one thread of {{ $labels.program }} waits for {{ $labels.lock }}"
      - alert: LibprofFreeButResident
        expr: >-
          libprof_resident_bytes{part="allocator-free"} > 256 * 2^20
          > ignoring (part) libprof_resident_bytes{part="heap"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} has more free memory in RAM than live; see analyzer --pid {{ $labels.pid }} --scan"
