about: A high watermark that was stored before an unclean election is not applied to the records written after it.
profile: outside
cluster:
  controllers: 1
  dedicated: true
  set: {replica.high.watermark.checkpoint.interval.ms: 3000}
topics:
  - {name: orders, replicas: [1, 2, 3], set: {unclean.leader.election.enable: true}}
producers:
  - {name: shop, set: {acks: 1}}
steps:
  - kill: 3
  - until: {isr: [1, 2]}
  - produce: 10
  - until: {high-watermark: 10}
  - wait: 300ms
  - stop: [1, 2]
  - until: {leader: none}
  - {heal: 3, after: 100ms}
  - until: {leader: 3}
  - produce: 20
  - until: {log-ends: [0, 0, 20]}
  # Broker 1 copies the new records, and dies before the ISR can commit them.
  - isolate: 3
    from: controller
  - heal: 1
  - until: {log-ends: [20, 0, 20]}
  - {kill: 1, for: 10ms}
  - wait: 200ms
