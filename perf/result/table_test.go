package result_test

import (
	"math"
	"strings"
	"testing"

	"github.com/kbench/kbench/perf/result"
)

func TestTableGivesTheMedianOfPairedRatios(t *testing.T) {
	c := result.Case{Name: "a|<b>\n"}
	for contestant, values := range map[string][]float64{"kbench": {100, 300, 800}, "kafka": {100, 50, 400}} {
		for _, value := range values {
			var s result.Sample
			s.Set(result.Metric{Name: "throughput", Unit: "MB/s", Better: result.Higher}, value)
			s.Set(result.Metric{Name: "fine", Unit: "ms", Better: result.Neither, Detail: true}, value)
			if value == 50 {
				s.Round.Notes = []string{"fell behind"}
			}
			c.Add(contestant, s)
		}
	}
	r := result.Result{Contestants: []result.Contestant{{Name: "kbench"}, {Name: "kafka"}}, Cases: []result.Case{c}}
	var out strings.Builder
	if err := r.WriteTable(&out, result.TableOptions{Markdown: true}); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{`| a\|\<b> | throughput, MB/s | 300 | 100 | 2.00 (1.00-6.00) |`, "on kafka: fell behind (1 of 3 rounds)"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
	if strings.Contains(got, "fine") {
		t.Errorf("a detail is in the short table:\n%s", &out)
	}
}

func TestARoundWithoutAMetricDoesNotShiftThePairs(t *testing.T) {
	var c result.Case
	for contestant, values := range map[string][]float64{"kbench": {10, 200}, "kafka": {math.NaN(), 100}} {
		for _, value := range values {
			var s result.Sample
			s.Set(result.Metric{Name: "latency_p99", Unit: "ms"}, value)
			c.Add(contestant, s)
		}
	}
	r := result.Result{Contestants: []result.Contestant{{Name: "kbench"}, {Name: "kafka"}}, Cases: []result.Case{c}}
	var out strings.Builder
	if err := r.WriteTable(&out, result.TableOptions{}); err != nil || !strings.Contains(out.String(), " 2.00 ") {
		t.Errorf("200 ran next to 100, and the table is\n%s%v", &out, err)
	}
}

func TestSecretsStayOutOfSettings(t *testing.T) {
	settings := map[string]string{}
	result.AddProperties(settings, "producer.", map[string]string{
		"acks": "all", "sasl.jaas.config": "hunter2", "ssl.key.password": "hunter2", "ssl.keystore.key": "hunter2",
	})
	for key, value := range settings {
		if value == "hunter2" {
			t.Errorf("%s is stored", key)
		}
	}
	if settings["producer.acks"] != "all" {
		t.Errorf("settings are %v", settings)
	}
}
