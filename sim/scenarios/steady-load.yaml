about: Three brokers take 20 records a second with acks=all for a minute, and the leader is killed once. The simulator's benchmark.
topics:
  - {name: orders, replicas: [1, 2, 3]}
producers:
  - {name: shop, every: 50ms}
consumers:
  - {name: warehouse}
steps:
  - {kill: leader, after: 30s, for: 2s}
  - wait: 30s
expect: {lost: 0, duplicated: 0, unknown: 0, acknowledged: at least 1000}
