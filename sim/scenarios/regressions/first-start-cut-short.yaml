about: A first start that dies just after making the data folder must not leave that folder to the next power loss.
topics:
  - {name: orders, set: {flush.messages: 1}}
producers:
  - {name: shop, every: 50ms}
steps:
  - {wipe: 3, for: 100ms}
  - {crash: 3, at-write: 2, for: 50ms}
  - {until: {registrations: 4, isr: [1, 2, 3]}, after: 500ms}
  - {power-loss: 3, after: 200ms, for: 100ms}
  - wait: 300ms
expect: {lost: 0}
