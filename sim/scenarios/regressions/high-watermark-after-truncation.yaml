about: A follower that truncates on an idle partition still learns the high watermark.
cluster: {set: {replica.high.watermark.checkpoint.interval.ms: 60000}}
topics:
  - {name: orders, replicas: [1, 2, 3]}
producers:
  - {name: shop}
steps:
  - produce: 5
  - until: {acknowledged: 5}
  - slow-follower: followers
  - produce: 1
  - until: {log-ends: [6, 5, 5]}
  - kill: [1, shop]
  - reset: [2, 3]
  - heal: [2, 3]
  - until: {leader: not 1}
  - wait: 200ms
expect: {truncations: 1, high-watermark: 5}
