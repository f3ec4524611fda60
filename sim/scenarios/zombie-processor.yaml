about: A processor freezes in a transaction and a standby takes its id; back again, it is fenced and cannot commit.
topics:
  - {name: orders}
  - {name: invoices, partitions: 2}
producers:
  - {name: shop, every: 10ms}
processors:
  - {name: zombie, work: 100ms}
  - {name: heir, standby-for: zombie, work: 20ms}
consumers:
  - {name: auditor, topic: invoices, set: {isolation.level: read_committed}}
steps:
  - until: {transactions-committed: at least 3}
  - {pause: zombie, after: 20ms}
  - until: {transactions-committed: at least 8}
  - heal: zombie
  - until: {producers-fenced: at least 1}
  - wait: 1s
expect: {lost: 0, permitted-anomalies: 0}
