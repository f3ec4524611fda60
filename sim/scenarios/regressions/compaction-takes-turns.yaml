about: One pass of the cleaner compacts every dirty partition of a broker, not only the first.
cluster:
  brokers: 1
  set: {log.cleaner.backoff.ms: 2000, internal.log.segment.bytes: 1024}
topics:
  - {name: stock, partitions: 4, set: {cleanup.policy: compact}}
producers:
  - {name: shop, every: 5ms, keys: 2}
steps:
  - wait: 2200ms
expect: {compacted: at least 200}
