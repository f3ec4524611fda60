about: Answers are held up and the producer retries; with idempotence, each record is written once.
producers:
  - {name: shop, set: {enable.idempotence: true}}
steps:
  - produce: 1
  - until: {acknowledged: 1}
  - {isolate: leader, from: shop, one-way: true, for: 1s}
  - produce: 5
  - until: {acknowledged: 6}
expect: {duplicated: 0, lost: 0, high-watermark: 6}
