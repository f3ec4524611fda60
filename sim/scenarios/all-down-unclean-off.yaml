about: All replicas fall and a stale one returns first; with unclean election off, the partition waits and loses nothing.
profile: inside
cluster: {brokers: 3, controllers: 1, dedicated: true}
topics:
  - name: orders
    replicas: [1, 2, 3]
    set: {min.insync.replicas: 2, unclean.leader.election.enable: false}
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
  - wait: 2s
  - expect: {leader: none}
  - heal: all
  - until: {isr: [1, 2, 3]}
expect: {lost: 0, unclean-elections: 0}
