about: Writes arrive after their transactions have ended and are refused, so none hangs. Try --disable-rule verify-txn-produce.
topics:
  - {name: orders}
  - {name: invoices, partitions: 2}
producers:
  - {name: shop, every: 100ms}
processors:
  - {name: biller, protocol: 1, work: 2ms, set: {request.timeout.ms: 100}}
consumers:
  - {name: auditor, topic: invoices, set: {isolation.level: read_committed}}
steps:
  - until: {transactions-committed: at least 2}
  - {stall: biller, for: 700ms}
  - {stall: biller, after: 800ms, for: 700ms}
  - {stall: biller, after: 800ms, for: 700ms}
  - {stall: biller, after: 800ms, for: 700ms}
  - {stall: biller, after: 800ms, for: 700ms}
  - wait: 800ms
expect: {lost: 0, left-open: 0}
