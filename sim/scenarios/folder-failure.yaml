about: One of a broker's two data folders fails; only its partitions move, and they catch up after the repair.
cluster: {two-folders: true}
topics:
  - {name: orders, partitions: 2, replicas: [1, 2, 3]}
producers:
  - {name: shop, every: 20ms}
consumers:
  - {name: warehouse}
steps:
  - {fail-folder: 1, after: 300ms}
  - until: {isr-elections: 1}
  - until: {acknowledged: at least 100}
  - {expect: {isr-elections: 1, fencings: 0}, after: 1500ms}
  - heal: 1
expect: {lost: 0}
