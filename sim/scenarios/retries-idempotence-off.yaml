about: Answers are held up and the producer retries; without idempotence, records are written twice.
producers:
  - {name: shop, set: {enable.idempotence: false}}
steps:
  - produce: 1
  - until: {acknowledged: 1}
  - {isolate: leader, from: shop, one-way: true, for: 1s}
  - produce: 5
  - until: {acknowledged: 6}
expect: {duplicated: 5, lost: 0}
