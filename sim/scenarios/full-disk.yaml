about: The only broker's disk fills. Writes are refused; reads, deletion and a restart work; writes resume with room.
cluster: {brokers: 1}
topics:
  - {name: orders}
producers:
  - {name: shop, set: {enable.idempotence: false, retries: 0}}
consumers:
  - {name: warehouse, group: shipping}
steps:
  - produce: 100
  - until: {acknowledged: 100, consumed: 100, commits: at least 1}
  - isolate: warehouse
  - {produce: 100, after: 300ms}
  - until: {acknowledged: 200}
  - fill-disk: 1
  - produce: 10
  - until: {storage-errors: 10}
  - heal: warehouse
  - until: {consumed: at least 200}
  - delete-records: 150
  - until: {log-start: 150}
  - {stop: 1, for: 100ms}
  - until: {registrations: 2, leader: 1, high-watermark: 200}
  - {produce: 10, after: 500ms}
  - until: {storage-errors: 20}
  - expect: {acknowledged: 200, log-start: 150, log-ends: [200]}
  - heal: 1
  - {produce: 10, after: 2500ms}
  - until: {acknowledged: 210}
expect: {lost: 0, registrations: 2}
