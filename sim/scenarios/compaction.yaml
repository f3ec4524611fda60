about: A topic is compacted while brokers crash in mid-step and one is rebuilt; each key keeps its latest value.
topics:
  - name: stock
    replicas: [1, 2, 3]
    set: {cleanup.policy: compact, segment.ms: 300, min.cleanable.dirty.ratio: 0.1, delete.retention.ms: 500}
producers:
  - {name: shop, every: 10ms, keys: 5}
consumers:
  - {name: cache, work: 300ms}
steps:
  - {crash: 1, after: 1s, at-write: 20}
  - {crash: 2, after: 2s, at-write: 40}
  - {wipe: 3, after: 2s, for: 200ms}
  - wait: 2s
expect: {lost: 0, compacted: at least 100}
