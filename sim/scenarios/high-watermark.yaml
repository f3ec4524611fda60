about: Log ends of 5, 5 and 4 give a high watermark of 4, and a consumer sees four records.
topics:
  - {name: orders, replicas: [1, 2, 3]}
producers:
  - {name: shop}
consumers:
  - {name: warehouse}
steps:
  - produce: 4
  - until: {acknowledged: 4, consumed: 4}
  - slow-follower: 3
  - produce: 1
  - until: {log-ends: [5, 5, 4]}
  - wait: 100ms
  - expect: {isr: [1, 2, 3], high-watermark: 4, acknowledged: 4, consumed: 4}
  - heal: 3
  - until: {log-ends: [5, 5, 5], high-watermark: 5, acknowledged: 5, consumed: 5}
