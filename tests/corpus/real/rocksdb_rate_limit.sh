#!/bin/bash
# RocksDB's flushes are limited to 2 MB/s, so the memtables fill up and four writers are stopped.
# kind: stall|bottleneck
# text: RateLimiter|DelayWrite|rocksdb:high
set -euo pipefail

$PROFILED db_bench --db=db --benchmarks=fillrandom,stats --threads=4 --num=2500 --value_size=1000 \
    --compression_type=none --disable_wal --disable_auto_compactions --write_buffer_size=1000000 \
    --rate_limiter_bytes_per_sec=2000000 >stats
grep -E 'Cumulative stall: .* [5-9][0-9]\.[0-9] percent' stats
