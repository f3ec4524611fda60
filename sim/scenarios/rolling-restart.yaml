about: Each node is stopped cleanly and started again in turn; no send fails and nobody waits for a timeout.
topics:
  - {name: orders, replicas: [1, 2, 3]}
producers:
  - {name: shop, every: 10ms}
consumers:
  - {name: warehouse}
steps:
  - {stop: 1, after: 300ms, for: 500ms}
  - {until: {isr: [2, 3]}, within: 400ms}
  - until: {isr: [1, 2, 3]}
  - {stop: 2, after: 300ms, for: 500ms}
  - {until: {isr: [1, 3]}, within: 400ms}
  - until: {isr: [1, 2, 3]}
  - {stop: 3, after: 300ms, for: 500ms}
  - {until: {isr: [1, 2]}, within: 400ms}
  - until: {isr: [1, 2, 3]}
expect: {lost: 0, duplicated: 0, unknown: 0, refused: 0, leaderless: 0}
