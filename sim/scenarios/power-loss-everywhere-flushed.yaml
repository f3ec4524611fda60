about: With flush.messages=1, power lost on every node at once costs no record.
topics:
  - {name: orders, partitions: 2, set: {flush.messages: 1}}
producers:
  - {name: shop, every: 10ms}
consumers:
  - {name: warehouse}
steps:
  - {power-loss: all, after: 700ms, for: 200ms}
  - until: {leader: none}
  - until: {isr: [1, 2, 3]}
  - wait: 500ms
expect: {lost: 0, duplicated: 0, recovery-elections: at least 1}
