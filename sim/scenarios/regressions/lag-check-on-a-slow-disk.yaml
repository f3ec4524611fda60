about: A leader whose disk is stalled still drops a lagging follower from the ISR in time.
cluster: {brokers: 3, controllers: 1, dedicated: true}
topics:
  - {name: orders, replicas: [1, 2, 3]}
producers:
  - {name: shop, every: 20ms}
steps:
  - {slow-disk: 1, by: 5s, after: 200ms}
  - {slow-follower: 3, after: 200ms}
  - {until: {isr: [1, 2]}, within: 1s}
