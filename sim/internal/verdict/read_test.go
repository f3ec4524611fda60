package verdict

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my.properties")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReadsProductionFiles(t *testing.T) {
	s, warnings, err := Read(Input{
		ServerFile: file(t, "\ufeffdefault.replication.factor=5 \r\nmin.insync.replicas=3\r\nlog.flush.interval.messages=7\r\n"+
			"listeners=SSL://:9093\r\nssl.key.password=hunter2\r\nzookeeper.connect=zk:2181\r\nunclean.leader.election.enable=true\r\n"),
		TopicFile:    file(t, "min.insync.replicas: 2\nretention.ms=1\n"),
		ProducerFile: file(t, "request.required.acks=1\nretries=3\nsecurity.protocol=SASL_SSL\nmin.insync.replicas=4\n"),
		ConsumerFile: file(t, "group.id=billing\n"),
		Set:          map[string]string{keyUnclean: "false"},
	})
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{
		keyReplicas: "5", keyMinISR: "2", keyFlush: "7", keyUnclean: "false", keyAcks: "1", "retries": "3",
		"enable.idempotence": "false", "max.in.flight.requests.per.connection": "5", "enable.auto.commit": "true",
	}
	if got := s.effective(); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	text := strings.Join(warnings, "\n")
	for _, part := range []string{"ssl.key.password", "retention.ms", "taken as acks", "no effect on a producer"} {
		if !strings.Contains(text, part) || strings.Contains(text, "hunter2") {
			t.Errorf("want %q and no secret in:\n%s", part, text)
		}
	}
}

func TestRefusesMistakes(t *testing.T) {
	for want, in := range map[string]Input{
		"did you mean min.insync.replicas": {ServerFile: file(t, "min.insync.replica=2")},
		"did you mean acks":                {ProducerFile: file(t, "ack=1")},
		"two names":                        {ProducerFile: file(t, "acks=all\nrequest.required.acks=1")},
		"needs acks=all":                   {ProducerFile: file(t, "acks=1\nenable.idempotence=true")},
		"topic settings":                   {TopicFile: file(t, "min.insync.replicas=two")},
		"absent.properties":                {ConsumerFile: filepath.Join(t.TempDir(), "absent.properties")},
		"nothing takes":                    {Set: map[string]string{"akcs": "1"}},
		"between 1 and 9":                  {ReplicationFactor: 10},
	} {
		if _, _, err := Read(in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
