about: With min ISR 2 a lone leader acknowledges nothing, so the loss of its disk costs no record.
profile: inside
cluster: {brokers: 3, controllers: 1, dedicated: true}
topics:
  - {name: orders, replicas: [1, 2, 3], set: {min.insync.replicas: 2}}
producers:
  - {name: shop}
steps:
  - produce: 5
  - until: {acknowledged: 5}
  - isolate: [2, 3]
  - until: {isr: 1}
  - produce: 10
  - {expect: {acknowledged: 5}, after: 300ms}
  - {wipe: 1, for: 100ms}
  - wait: 500ms
  - heal: all
expect: {lost: 0, acknowledged: 15, elr-elections: 1}
