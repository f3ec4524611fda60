package interop

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"
)

// Settings are each library's defaults, except that members start at the
// beginning, and heartbeat and commit at this pace.
const pace = 200 * time.Millisecond

// follow starts a command and passes on each line of its output. The result
// waits for its end.
func follow(t *testing.T, cmd *exec.Cmd, onLine func(string)) (wait func() error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			onLine(lines.Text())
		}
	})
	wait = sync.OnceValue(func() error {
		reading.Wait()
		return cmd.Wait()
	})
	t.Cleanup(func() {
		if _ = wait(); t.Failed() {
			t.Logf("%s:\n%s", cmd.Path, lastLines(stderr.String()))
		}
	})
	return wait
}

func kcatApplication(t *testing.T, c cluster, topic, group string) application {
	return application{
		produce: func(values []string) {
			var lines strings.Builder
			for _, value := range values {
				fmt.Fprintf(&lines, "%s:%[1]s\n", value)
			}
			cmd := kcat(t, c, "-P", "-t", topic, "-K", ":")
			cmd.Stdin = strings.NewReader(lines.String())
			run(t, cmd)
		},
		join: func(receive func(string)) func() {
			cmd := kcat(t, c, "-u", "-X", "auto.offset.reset=earliest", "-X", fmt.Sprint("heartbeat.interval.ms=", pace.Milliseconds()),
				"-X", fmt.Sprint("auto.commit.interval.ms=", pace.Milliseconds()), "-G", group, topic)
			wait := follow(t, cmd, receive)
			return func() {
				_ = cmd.Process.Signal(os.Interrupt) // it is gone already if the test has failed
				check(t, wait())
			}
		},
	}
}

// inBackground runs a member until it is told to leave.
func inBackground(t *testing.T, member func(ctx context.Context) error) (leave func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := member(ctx); ctx.Err() == nil {
			t.Errorf("a member stopped: %v", err)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

type saramaHandler func(value string)

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		h(string(message.Value))
		session.MarkMessage(message, "")
	}
	return nil
}

func saramaApplication(t *testing.T, c cluster, topic, group string) application {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval, config.Consumer.Group.Heartbeat.Interval = pace, pace
	return application{
		produce: func(values []string) {
			producer, err := sarama.NewSyncProducer(c.Addrs(), config)
			check(t, err)
			defer producer.Close()
			var messages []*sarama.ProducerMessage
			for _, value := range values {
				messages = append(messages, &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(value), Value: sarama.StringEncoder(value)})
			}
			check(t, producer.SendMessages(messages))
		},
		join: func(receive func(string)) func() {
			member, err := sarama.NewConsumerGroup(c.Addrs(), group, config)
			check(t, err)
			return inBackground(t, func(ctx context.Context) (err error) {
				defer member.Close()
				for err == nil && ctx.Err() == nil { // Consume returns at each rebalance
					err = member.Consume(ctx, []string{topic}, saramaHandler(receive))
				}
				return err
			})
		},
	}
}

func kafkaGoApplication(t *testing.T, c cluster, topic, group string) application {
	return application{
		produce: func(values []string) {
			// The default transport is shared, and would not know a new topic for seconds.
			transport := &kafkago.Transport{}
			defer transport.CloseIdleConnections()
			writer := &kafkago.Writer{
				Addr: kafkago.TCP(c.Addrs()...), Transport: transport, Topic: topic,
				Balancer: &kafkago.Hash{}, RequiredAcks: kafkago.RequireAll, BatchTimeout: pace,
			}
			defer writer.Close()
			var messages []kafkago.Message
			for _, value := range values {
				messages = append(messages, kafkago.Message{Key: []byte(value), Value: []byte(value)})
			}
			check(t, writer.WriteMessages(bounded(t), messages...))
		},
		join: func(receive func(string)) func() {
			// It leaves a generation only when its fetches return, hence MaxWait.
			reader := kafkago.NewReader(kafkago.ReaderConfig{Brokers: c.Addrs(), Topic: topic, GroupID: group, HeartbeatInterval: pace, MaxWait: time.Second})
			return inBackground(t, func(ctx context.Context) error {
				defer reader.Close()
				for {
					message, err := reader.ReadMessage(ctx)
					if err != nil {
						return err
					}
					receive(string(message.Value))
				}
			})
		},
	}
}

func springApplication(t *testing.T, c cluster, topic, group string) application {
	cmd := exec.CommandContext(t.Context(), "java", "-XX:+UseSerialGC", "-cp", buildApplication(t, "spring"),
		"-Dbrokers="+c.Bootstrap(), "-Dtopic="+topic, "-Dgroup="+group, fmt.Sprint("-DpaceMs=", pace.Milliseconds()), "Application")
	commands, err := cmd.StdinPipe()
	check(t, err)
	command := func(words ...string) {
		_, err := fmt.Fprintln(commands, strings.Join(words, " "))
		check(t, err)
	}
	var members sync.Map
	follow(t, cmd, func(line string) {
		member, value, _ := strings.Cut(line, " ")
		if receive, ok := members.Load(member); ok {
			receive.(func(string))(value)
		}
	})
	return application{
		produce: func(values []string) { command("send", strings.Join(values, " ")) },
		join: func(receive func(string)) func() {
			member := uniqueName("member")
			members.Store(member, receive)
			command("join", member)
			return func() { command("leave", member) }
		},
	}
}
