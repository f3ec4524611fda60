about: A partition moves to other brokers under load and a throttle, and its leader is killed on the way.
cluster: {brokers: 5}
topics:
  - {name: orders, replicas: [1, 2, 3]}
producers:
  - {name: shop, every: 20ms}
consumers:
  - {name: warehouse}
steps:
  - wait: 1s
  - throttle: 32768
  - {reassign: [3, 4, 5], after: 100ms}
  - {kill: leader, when: reassignments, for: 1s}
  - until: {replicas: [3, 4, 5], isr: [3, 4, 5]}
  - writable: 1s
expect: {lost: 0, duplicated: 0}
