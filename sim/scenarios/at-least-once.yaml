about: A consumer that commits after processing dies in between, and its group processes those records again.
producers:
  - {name: shop, set: {linger.ms: 50}}
consumers:
  - {name: worker, group: billing, commit: after, work: 200ms}
steps:
  - until: {generations: 1}
  - produce: 5
  - until: {consumed: 5}
  # Its commit never leaves the host.
  - isolate: worker
  - wait: 300ms
  - {kill: worker, after: 10ms, for: 100ms}
  - wait: 3s
expect: {skipped: 0, reprocessed: 5}
