about: Retried commits arrive during later transactions; new epochs fence them. With protocol 1 they break those transactions.
topics:
  - {name: orders}
  - {name: invoices, partitions: 2}
producers:
  - {name: shop, every: 20ms}
processors:
  - {name: biller, protocol: 2, work: 50ms, set: {request.timeout.ms: 100, fetch.max.wait.ms: 50}}
consumers:
  - {name: auditor, topic: invoices, set: {isolation.level: read_committed}}
steps:
  - {stall: biller, when: commit-requests, for: 600ms}
  - wait: 600ms
  - {stall: biller, when: commit-requests, for: 600ms}
  - wait: 600ms
  - {stall: biller, when: commit-requests, for: 600ms}
  - wait: 600ms
  - {stall: biller, when: commit-requests, for: 600ms}
  - wait: 700ms
expect: {lost: 0, permitted-anomalies: 0}
