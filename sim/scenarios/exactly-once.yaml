about: Processors, coordinators and leaders are killed; each input is in the committed output exactly once.
topics:
  - {name: orders, partitions: 2}
  - {name: invoices, partitions: 3}
producers:
  - {name: shop, every: 20ms}
processors:
  - {name: first, work: 30ms, abort-every: 6}
  - {name: second, work: 30ms, protocol: 1}
consumers:
  - {name: auditor, topic: invoices, set: {isolation.level: read_committed}}
steps:
  - until: {transactions-committed: at least 5}
  - {kill: leader, of: __transaction_state, when: decisions, for: 1200ms}
  - {kill: first, when: decisions, after: 30ms, for: 300ms}
  - {kill: leader, of: __consumer_offsets, when: decisions, after: 1s, for: 1200ms}
  - {kill: leader, of: invoices-1, when: decisions, after: 1s, for: 1200ms}
  - {kill: brokers, when: decisions, after: 1s, for: 200ms}
  - wait: 1s
expect: {lost: 0, permitted-anomalies: 0, transformed: at least 200, transactions-aborted: at least 1}
