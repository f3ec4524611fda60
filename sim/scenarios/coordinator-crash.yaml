about: The group coordinator is killed twice while a group commits; no acknowledged commit is lost.
topics:
  - {name: orders, partitions: 3}
producers:
  - {name: shop, every: 20ms}
consumers:
  - {name: first, group: billing, work: 20ms}
  - {name: second, group: billing, work: 20ms}
steps:
  - until: {commits: at least 20}
  - {kill: leader, of: __consumer_offsets, for: 1500ms}
  - {kill: second, after: 1s, for: 2s}
  - {kill: leader, of: __consumer_offsets, after: 3s, for: 1500ms}
  - wait: 3s
expect: {skipped: 0, lost: 0, generations: at least 2}
