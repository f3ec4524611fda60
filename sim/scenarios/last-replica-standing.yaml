about: The last ISR member loses its disk cache; an eligible replica leads in its place, and nothing is lost.
cluster: {brokers: 3, controllers: 1, dedicated: true}
topics:
  - {name: orders, replicas: [1, 2, 3], set: {min.insync.replicas: 2}}
producers:
  - {name: shop, every: 20ms}
consumers:
  - {name: warehouse}
steps:
  - wait: 300ms
  - isolate: 3
  - until: {isr: [1, 2]}
  - wait: 300ms
  - isolate: 2
  - until: {isr: 1, elr: 2}
  - {power-loss: 1, for: 200ms}
  - wait: 2s
  - expect: {leader: none, elr: 2}
  - heal: all
  - until: {leader: 2}
expect: {lost: 0, duplicated: 0, elr-elections: at least 1}
