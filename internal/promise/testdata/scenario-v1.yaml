about: A scenario as the first release reads it, with most of the words of the format.
profile: inside
cluster:
  brokers: 4
  controllers: 1
  dedicated: true
  latency: 1ms
  disk-latency: 1ms
  set: {broker.session.timeout.ms: 3000}
topics:
  - {name: payments, replicas: [1, 2, 3], set: {min.insync.replicas: 2}}
  - {name: balances, partitions: 2, replication-factor: 3, set: {cleanup.policy: compact}}
producers:
  - {name: till, set: {acks: all}}
  - {name: bank, topic: balances, every: 400ms, burst: 2, size: 32, keys: 3}
consumers:
  - {name: audit, topic: payments, group: auditors, commit: after, work: 5ms}
probe-every: 1s
steps:
  - {produce: 5, with: till}
  - {kill: leader, as: first, after: 200ms}
  - heal: first
  - {until: {isr: [1, 2, 3]}, within: 60s}
  - {stop: follower, for: 200ms}
  - {until: {isr: [1, 2, 3]}, after: 500ms, within: 60s}
  - {pause: 2, for: 100ms}
  - {isolate: 3, from: 1, one-way: true, for: 100ms}
  - {delay: 1, by: 5ms, for: 100ms}
  - {slow-disk: 2, by: 5ms, for: 100ms}
  - {slow-follower: follower, of: balances-1, by: 10ms, for: 100ms}
  - reset: 1
  - {drift: 4, rate: 1.01, for: 100ms}
  - {power-loss: 3, if-tolerated: true, for: 200ms}
  - wait: 500ms
  - {configure: payments, set: {max.message.bytes: 100000}}
  - add-partitions: balances
  - create-topic: scratch
  - throttle: 1000000
  - elect: preferred
  - {delete-topic: scratch, after: 100ms}
  - produce: 5
  - writable: 30s
expect: {lost: 0, isr-shrinks: at least 1}
