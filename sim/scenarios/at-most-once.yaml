about: A consumer that commits before processing dies in between, and its group skips those records.
producers:
  - {name: shop, set: {linger.ms: 50}}
consumers:
  - {name: worker, group: billing, commit: before, work: 200ms}
steps:
  - until: {generations: 1}
  - produce: 5
  - until: {consumed: 5, commits: 1}
  - {kill: worker, after: 10ms, for: 100ms}
  - wait: 3s
expect: {skipped: 5, reprocessed: 0}
