package techniques

import "errors"

func coalesce(b *bench) error {
	batches, err := newBatches(together, b.BatchBytes)
	if err != nil {
		return err
	}
	atOnce := together
	if b.Alternative {
		atOnce = 1
	}
	count := b.batches(together*len(batches[0])) * together
	return b.withLog(nil, indexIntervalBytes, func(l *log) error {
		_, err := b.stream(int64(count*len(batches[0])), func() error {
			return b.times(count/atOnce, func(i int) error { return l.append(batches[i*atOnce%together:][:atOnce]) })
		})
		return err
	})
}

// syncInBackground times both sides until all is durable.
func syncInBackground(b *bench) error {
	batches, err := newBatches(1, b.BatchBytes)
	if err != nil {
		return err
	}
	count := b.batches(len(batches[0]))
	return b.withLog(nil, indexIntervalBytes, func(l *log) error {
		_, err := b.stream(int64(count*len(batches[0])), func() error {
			err := b.times(count, func(i int) error {
				if err := l.append(batches); err != nil || !b.Alternative || (i+1)%max(b.Interval, 1) != 0 {
					return err
				}
				return l.sync()
			})
			return errors.Join(err, l.sync())
		})
		return err
	})
}
