about: The leader dies ahead of its followers; with acks=0, records that were sent are lost.
profile: witness
topics:
  - {name: orders, replicas: [1, 2, 3], set: {min.insync.replicas: 2}}
producers:
  - {name: shop, every: 10ms, set: {acks: 0}}
consumers:
  - {name: warehouse}
steps:
  - wait: 500ms
  # For less than the lag limit, so both followers stay in the ISR.
  - {slow-follower: followers, for: 250ms}
  - {kill: leader, after: 200ms, for: 2s}
  - until: {leader: not 1}
  - wait: 2s
expect: {lost: at least 1, isr-elections: at least 1}
