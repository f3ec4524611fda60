about: A replica is away in the midst of transactions for longer than delete.retention.ms, and must still get their markers.
topics:
  - {name: orders, replicas: [1, 2]}
  - name: totals
    replicas: [3, 1, 2]
    set: {cleanup.policy: compact, delete.retention.ms: 100, min.cleanable.dirty.ratio: 0.01, segment.ms: 200}
producers:
  - {name: shop, every: 50ms}
processors:
  - {name: adder, work: 100ms, abort-every: 2, keys: 100}
consumers:
  - {name: auditor, topic: totals, set: {isolation.level: read_committed}}
steps:
  - {kill: 3, after: 1s, for: 3s}
  - {kill: 3, after: 4500ms, for: 3s}
  - wait: 4500ms
expect: {lost: 0}
