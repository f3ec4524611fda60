about: With min ISR 2 a lone leader acknowledges nothing, so its loss of power costs no record.
profile: inside
cluster: {brokers: 3, controllers: 1, dedicated: true}
topics:
  - {name: orders, replicas: [1, 2, 3], set: {min.insync.replicas: 2}}
producers:
  - {name: shop, every: 10ms, size: 200}
steps:
  - wait: 200ms
  - isolate: [2, 3]
  - until: {isr: 1}
  - {power-loss: 1, after: 500ms, for: 100ms}
  - {power-loss: 1, after: 700ms, for: 100ms}
  - {power-loss: 1, after: 700ms, for: 100ms}
  - {power-loss: 1, after: 700ms, for: 100ms}
  - {power-loss: 1, after: 700ms, for: 100ms}
expect: {lost: 0, duplicated: 0}
