about: A leader that only clients can reach acknowledges nothing, is replaced, and truncates on its return.
topics:
  - {name: orders, replicas: [1, 2, 3]}
producers:
  - {name: shop, every: 20ms}
consumers:
  - {name: warehouse}
probe-every: 50ms
steps:
  - wait: 300ms
  - isolate: 1
  - until: {leader: not 1}
  - writable: 1s
  - wait: 1s
  - heal: 1
  - until: {isr: [1, 2, 3]}
expect: {lost: 0, duplicated: 0, truncations: at least 1}
