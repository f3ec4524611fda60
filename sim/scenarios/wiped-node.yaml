about: A node that is broker and voter loses its disk, returns, and is then needed for the quorum and the ISR.
topics:
  - {name: orders, replicas: [1, 2, 3]}
producers:
  - {name: shop, every: 20ms}
steps:
  - {wipe: 1, after: 500ms, for: 200ms}
  - until: {isr: [2, 3]}
  - until: {isr: [1, 2, 3]}
  - {kill: 2, after: 2s}
  - until: {isr: [1, 3]}
  - wait: 500ms
expect: {lost: 0, duplicated: 0}
