about: One pass of the cleaner compacts every dirty partition of an idle broker, not only the first.
cluster:
  brokers: 1
  set: {log.cleaner.backoff.ms: 2000, internal.log.segment.bytes: 1024}
topics:
  - {name: stock, partitions: 4, set: {cleanup.policy: compact}}
producers:
  - {name: shop, keys: 2, set: {batch.size: 100}}
steps:
  - produce: 440
  - wait: 2200ms
expect: {compacted: at least 280}
