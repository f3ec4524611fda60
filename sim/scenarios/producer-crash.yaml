about: A producer dies with records in its buffer; they were never acknowledged, and are counted apart.
producers:
  - {name: shop, set: {linger.ms: 500}}
steps:
  - produce: 3
  - until: {acknowledged: 3}
  - produce: 5
  - {kill: shop, after: 100ms}
expect: {abandoned: 5, lost: 0, high-watermark: 3}
