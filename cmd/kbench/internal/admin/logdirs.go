package admin

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

type logDirsJSON struct {
	Brokers []brokerDirsJSON `json:"brokers"`
	Version int              `json:"version"`
}

type brokerDirsJSON struct {
	Broker  int32     `json:"broker"`
	LogDirs []dirJSON `json:"logDirs"`
}

type dirJSON struct {
	Partitions []replicaJSON `json:"partitions"`
	Error      *string       `json:"error"`
	LogDir     string        `json:"logDir"`
}

type replicaJSON struct {
	Partition string `json:"partition"`
	Size      int64  `json:"size"`
	OffsetLag int64  `json:"offsetLag"`
	IsFuture  bool   `json:"isFuture"`
}

// DescribeLogDirs prints the size of each replica in each folder as JSON. No
// brokers or no topics means all.
func (c Cluster) DescribeLogDirs(ctx context.Context, brokers []int32, topics []string) error {
	live, err := c.Admin.ListBrokers(ctx)
	if err != nil {
		return err
	}
	if err := CheckBrokers(live, brokers); err != nil {
		return err
	}
	if len(brokers) == 0 {
		brokers = live.NodeIDs()
	}
	c.Printf("Querying brokers for log directories information\n")
	report := logDirsJSON{Version: 1}
	for _, id := range brokers {
		dirs, err := c.Admin.DescribeBrokerLogDirs(ctx, id, nil)
		if err != nil {
			return Explain("broker "+nodeOrNone(id), err, "")
		}
		broker := brokerDirsJSON{Broker: id, LogDirs: []dirJSON{}}
		for _, dir := range dirs.Sorted() {
			broker.LogDirs = append(broker.LogDirs, describeDir(dir, topics))
		}
		report.Brokers = append(report.Brokers, broker)
	}
	c.Printf("Received log directory information from brokers %s\n", Join(brokers, ","))
	return json.NewEncoder(c.Stdout).Encode(report)
}

func describeDir(dir kadm.DescribedLogDir, topics []string) dirJSON {
	out := dirJSON{LogDir: dir.Dir, Partitions: []replicaJSON{}}
	if dir.Err != nil {
		out.Error = new(dir.Err.Error())
	}
	for _, p := range dir.Topics.Sorted() {
		if len(topics) == 0 || slices.Contains(topics, p.Topic) {
			out.Partitions = append(out.Partitions, replicaJSON{Partition{p.Topic, p.Partition}.String(), p.Size, p.OffsetLag, p.IsFuture})
		}
	}
	return out
}
