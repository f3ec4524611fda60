about: A slow follower leaves the ISR, writes go on without it, and it rejoins.
topics:
  - {name: orders, replicas: [1, 2, 3]}
producers:
  - {name: shop, every: 20ms}
consumers:
  - {name: warehouse}
steps:
  - wait: 300ms
  - slow-follower: 3
  - {until: {isr: [1, 2]}, within: 1500ms}
  - writable: 100ms
  - heal: 3
  - {until: {isr: [1, 2, 3]}, within: 2s}
expect: {lost: 0, unknown: 0, isr-shrinks: 1, isr-expansions: 1, isr-elections: 0}
