about: A follower that gets the high watermark in an answer from the previous leader epoch is told again.
cluster: {brokers: 3, controllers: 1, dedicated: true}
topics:
  - {name: orders, replicas: [1, 2, 3]}
producers:
  - {name: shop}
steps:
  - produce: 1
  - until: {high-watermark: 1}
  - {slow-follower: 2, for: 500ms}
  # By now the answer with the high watermark is on its way to broker 2. Dropping
  # a replica begins a new epoch under the same leader.
  - {reassign: [1, 2], after: 300ms}
  - until: {replicas: [1, 2]}
  - wait: 500ms
