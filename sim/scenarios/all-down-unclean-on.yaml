about: All replicas fall and a stale one returns first; with unclean election on, it leads and acknowledged records are lost.
profile: witness
cluster: {brokers: 3, controllers: 1, dedicated: true}
topics:
  - name: orders
    replicas: [1, 2, 3]
    set: {min.insync.replicas: 2, unclean.leader.election.enable: true}
producers:
  - {name: shop}
consumers:
  - {name: warehouse}
steps:
  - produce: 5
  - until: {acknowledged: 5}
  - kill: 3
  - until: {isr: [1, 2]}
  - produce: 10
  - until: {acknowledged: 15, consumed: 15}
  - kill: [1, 2]
  - until: {leader: none}
  - heal: 3
  - until: {leader: 3}
  - heal: all
  - until: {isr: [1, 2, 3]}
  - until: {truncations-detected: 1}
expect: {lost: 10, read-then-lost: 10, unclean-elections: 1}
