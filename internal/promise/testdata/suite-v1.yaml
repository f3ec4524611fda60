version: 1
name: sample
description: A suite as the first release reads it
rounds: 2
defaults: {partitions: 2, record_size: 200}
cases:
  - {name: produce, kind: produce, records: 20_000, producer: {compression.type: lz4}}
  - {name: consume, kind: consume, records: 20_000, passes: 2}
  - {name: latency, kind: latency, records: 100, partitions: 1, producer: {linger.ms: 0}}
