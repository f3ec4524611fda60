package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/http/pprof"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const (
	defaultLogFormat = "text"
	defaultLogLevel  = "info"
)

// monitorFlags are the flags of serve that say how it is watched.
type monitorFlags struct {
	metricsListen       string
	pprof               bool
	logFormat, logLevel string

	metricsHost string
	metricsPort int
}

func (f *monitorFlags) addMonitorFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.metricsListen, "metrics-listen", "", "`HOST:PORT` for /metrics, /healthz and /readyz; with --brokers, consecutive ports")
	flags.BoolVar(&f.pprof, "pprof", false, "serve Go's profiles under /debug/pprof/ on the metrics address")
	flags.StringVar(&f.logFormat, "log-format", defaultLogFormat, "`format` of the log: text or json")
	flags.StringVar(&f.logLevel, "log-level", defaultLogLevel, "least `level` that is logged: debug, info, warn or error")
}

func (f *monitorFlags) logger(to io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return nil, fmt.Errorf("--log-level %q: want debug, info, warn or error", f.logLevel)
	}
	switch options := (&slog.HandlerOptions{Level: level}); strings.ToLower(f.logFormat) {
	case "text":
		return slog.New(slog.NewTextHandler(to, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(to, options)), nil
	}
	return nil, fmt.Errorf("--log-format %q: want text or json", f.logFormat)
}

// jsonOnly returns the logger if it writes JSON, and otherwise nil.
func (f *monitorFlags) jsonOnly(logger *slog.Logger) *slog.Logger {
	if !strings.EqualFold(f.logFormat, "json") {
		return nil
	}
	return logger
}

func (f *monitorFlags) checkMetrics(brokers int) error {
	if f.metricsListen == "" {
		if f.pprof {
			return errors.New("--pprof needs --metrics-listen")
		}
		return nil
	}
	host, portText, splitErr := net.SplitHostPort(f.metricsListen)
	port, err := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || err != nil {
		return fmt.Errorf("--metrics-listen %q: want HOST:PORT", f.metricsListen)
	}
	if int(port)+brokers-1 > math.MaxUint16 {
		return fmt.Errorf("--metrics-listen %q: %d brokers need as many ports from there on", f.metricsListen, brokers)
	}
	f.metricsHost, f.metricsPort = host, int(port)
	return nil
}

// nodeArgs passes the flags on to one node of a local cluster.
func (f *monitorFlags) nodeArgs(id int) (args []string) {
	if port := f.metricsPort; f.metricsListen != "" {
		if port != 0 {
			port += id - 1
		}
		args = append(args, "--metrics-listen", net.JoinHostPort(f.metricsHost, strconv.Itoa(port)))
	}
	if f.pprof {
		args = append(args, "--pprof")
	}
	if f.logFormat != defaultLogFormat {
		args = append(args, "--log-format", f.logFormat)
	}
	if f.logLevel != defaultLogLevel {
		args = append(args, "--log-level", f.logLevel)
	}
	return args
}

// reportPort says which port was picked, if the level has hidden the broker's
// own line: nothing else would tell.
func (f *monitorFlags) reportPort(ctx context.Context, logger *slog.Logger, address string) {
	if address != "" && f.metricsPort == 0 && !logger.Enabled(ctx, slog.LevelInfo) {
		line := slog.NewRecord(time.Now(), slog.LevelInfo, "serving metrics", 0)
		line.Add("address", address)
		_ = logger.Handler().Handle(ctx, line) // there is nowhere to say that the log failed
	}
}

// debugHandler leaves out /debug/pprof/cmdline, since --override may hold a password.
func (f *monitorFlags) debugHandler() http.Handler {
	if !f.pprof {
		return nil
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
