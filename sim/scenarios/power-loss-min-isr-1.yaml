about: With min ISR 1 the leader acknowledges alone; then it loses power before it has synced.
profile: witness
cluster: {brokers: 3, controllers: 1, dedicated: true}
topics:
  - {name: orders, replicas: [1, 2, 3], set: {min.insync.replicas: 1}}
producers:
  - {name: shop, every: 10ms, size: 200}
steps:
  - wait: 200ms
  - isolate: [2, 3]
  - until: {isr: 1}
  # The kernel may happen to have written everything, so try more than once.
  - {power-loss: 1, after: 500ms, for: 100ms}
  - {power-loss: 1, after: 700ms, for: 100ms}
  - {power-loss: 1, after: 700ms, for: 100ms}
  - {power-loss: 1, after: 700ms, for: 100ms}
  - {power-loss: 1, after: 700ms, for: 100ms}
expect: {lost: at least 1, recovery-elections: at least 1}
