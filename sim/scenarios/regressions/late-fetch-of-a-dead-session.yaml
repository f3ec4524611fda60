about: A follower's fetch arrives after it has begun a new session; it must still rejoin the ISR of an idle partition.
cluster: {brokers: 2, controllers: 1, dedicated: true}
topics:
  - {name: idle, replicas: [1, 2]}
  - {name: busy, replicas: [1, 2]}
producers:
  - {name: rare, topic: idle}
  - {name: shop, topic: busy, every: 10ms, set: {acks: 1}}
steps:
  - {produce: 1, with: rare, after: 200ms}
  - until: {high-watermark: 1}
  - {stall: 2, for: 1500ms}
  - {stall: 2, after: 1600ms, for: 1500ms}
  - {stall: 2, after: 1600ms, for: 1500ms}
  - {isolate: 2, from: [3], after: 1600ms}
  - until: {isr: [1]}
  - heal: 2
  - {until: {isr: [1, 2]}, within: 3s}
