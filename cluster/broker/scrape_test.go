package broker_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kbench/kbench/cluster/broker"
)

// startWatched is start with metrics.
func startWatched(t *testing.T, all ...props) []*broker.Broker {
	t.Helper()
	ctx, nodes, errs := bounded(t), make([]*broker.Broker, len(all)), make([]error, len(all))
	var starting sync.WaitGroup
	for i, p := range all {
		starting.Go(func() {
			nodes[i], errs[i] = broker.Start(ctx, broker.Config{Properties: p, MetricsListen: "127.0.0.1:0"})
		})
	}
	starting.Wait()
	for i := range nodes {
		check(t, errs[i])
		t.Cleanup(func() { check(t, nodes[i].Close()) })
	}
	return nodes
}

var scraper = http.Client{Transport: &http.Transport{DisableCompression: true}}

// httpGet returns status 0 if nothing answers.
func httpGet(address, path string) (status int, body string) {
	resp, err := scraper.Get("http://" + address + path)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text)
}

// scrape returns each series, as it is written, summed over the nodes.
func scrape(t *testing.T, nodes ...*broker.Broker) map[string]float64 {
	t.Helper()
	series := map[string]float64{}
	for _, b := range nodes {
		status, body := httpGet(b.MetricsAddr(), "/metrics")
		if status != http.StatusOK {
			t.Fatalf("/metrics: %d %s", status, body)
		}
		for line := range strings.Lines(body) {
			if at := strings.LastIndexByte(line, ' '); line[0] != '#' {
				value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
				check(t, err)
				series[line[:at]] += value
			}
		}
	}
	return series
}

// A reading is the least and the most that some series may be.
type reading map[string][2]float64

func exactly(n float64) [2]float64 { return [2]float64{n, n} }
func atLeast(n float64) [2]float64 { return [2]float64{n, 1e18} }

// awaitMetrics waits for one scrape that has all the series, each in its range.
func awaitMetrics(t *testing.T, want reading, nodes ...*broker.Broker) (got map[string]float64) {
	t.Helper()
	var wrong []string
	defer func() {
		if wrong != nil {
			t.Log(strings.Join(wrong, "\n"))
		}
	}()
	eventually(t, "the metrics are as expected", func() bool {
		if wrong != nil {
			time.Sleep(40 * time.Millisecond) // scraping without a pause would starve the nodes
		}
		got, wrong = scrape(t, nodes...), nil
		for name, bounds := range want {
			if value, ok := got[name]; !ok {
				wrong = append(wrong, name+" is missing")
			} else if value < bounds[0] || value > bounds[1] {
				wrong = append(wrong, name+" is "+strconv.FormatFloat(value, 'g', -1, 64))
			}
		}
		return wrong == nil
	})
	return got
}
