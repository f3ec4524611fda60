package report

import (
	"image/color"
	"io"
	"maps"
	"slices"

	"github.com/montanaflynn/stats"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/kbench/kbench/perf/result"
)

const (
	panelWidth, panelHeight = 330, 220
	panelColumns            = 3
)

// palette can be told apart with any colour blindness.
var palette = []color.Color{
	color.RGBA{0, 114, 178, 255}, color.RGBA{230, 159, 0, 255}, color.RGBA{150, 150, 150, 255}, color.RGBA{0, 158, 115, 255},
}

// Chart draws a result as one SVG with a panel for each sweep, each other case
// and each series. A bar is a contestant's median, and its whisker spans the rounds.
func Chart(w io.Writer, r *result.Result) error {
	var panels []*plot.Plot
	for rest := r.Cases; len(rest) > 0; {
		members := 1
		for members < len(rest) && rest[0].Sweep != nil && rest[members].Sweep != nil && rest[members].Sweep.Name == rest[0].Sweep.Name {
			members++
		}
		drawn, err := panelsOf(r.Contestants, rest[:members])
		if err != nil {
			return err
		}
		panels, rest = append(panels, drawn...), rest[members:]
	}
	columns := min(max(len(panels), 1), panelColumns)
	tiles := draw.Tiles{Cols: columns, Rows: max((len(panels)+columns-1)/columns, 1), PadX: 16, PadY: 16, PadTop: 8, PadBottom: 8, PadLeft: 8, PadRight: 8}
	svg := vgsvg.New(vg.Length(tiles.Cols*panelWidth), vg.Length(tiles.Rows*panelHeight))
	canvas := draw.New(svg)
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	for i, panel := range panels {
		panel.Draw(tiles.At(canvas, i%columns, i/columns))
	}
	_, err := svg.WriteTo(w)
	return err
}

// panelsOf draws one case, or the cases of one sweep.
func panelsOf(contestants []result.Contestant, cases []result.Case) (panels []*plot.Plot, err error) {
	first := cases[0]
	for _, c := range contestants {
		for _, round := range first.Rounds[c.Name] {
			for _, name := range slices.Sorted(maps.Keys(round.Series)) {
				panel, err := seriesPanel(first.Name+" on "+c.Name, name, round.Series[name])
				if err != nil {
					return nil, err
				}
				panels = append(panels, panel)
			}
		}
	}
	if len(panels) > 0 || len(first.Metrics) == 0 {
		return panels, nil
	}
	// Of a latency, the tail says more than the median that comes first.
	metric := first.Metrics[0]
	if tail, ok := first.Metric(metric.Name[:max(len(metric.Name)-len("p50"), 0)] + "p99"); ok {
		metric = tail
	}
	panel, err := barPanel(contestants, cases, metric)
	return []*plot.Plot{panel}, err
}

func newPanel(title, x, y string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = plainText(title), plainText(x), plainText(y)
	for _, style := range []*draw.TextStyle{
		&p.Title.TextStyle, &p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label, &p.Legend.TextStyle,
	} {
		style.Font.Variant, style.Font.Size = "Sans", 9
	}
	p.Title.TextStyle.Font.Size = 11
	p.X.Label.Padding, p.Y.Label.Padding, p.Legend.Padding = 4, 6, 2
	p.Y.Min, p.Legend.Top = 0, true
	return p
}

func seriesPanel(title, name string, series result.Series) (*plot.Plot, error) {
	p := newPanel(title, "seconds", name+", "+series.Unit)
	points := make(plotter.XYs, len(series.Points))
	for i, point := range series.Points {
		points[i] = plotter.XY{X: point[0], Y: point[1]}
	}
	line, err := plotter.NewLine(points)
	if err != nil {
		return nil, err
	}
	line.Color = palette[0]
	p.Add(line)
	p.Y.Max *= 1.1
	return p, nil
}

func barPanel(all []result.Contestant, cases []result.Case, metric result.Metric) (*plot.Plot, error) {
	title, setting, labels := cases[0].Name, "", make([]string, len(cases))
	if sweep := cases[0].Sweep; sweep != nil {
		title, setting = sweep.Name, sweep.Setting
		for i, c := range cases {
			labels[i] = plainText(c.Sweep.Value)
		}
	}
	p := newPanel(title, setting, metric.Name+", "+metric.Unit)
	contestants := slices.DeleteFunc(slices.Clone(all), func(contestant result.Contestant) bool {
		return !slices.ContainsFunc(cases, func(c result.Case) bool { return len(c.Rounds[contestant.Name]) > 0 })
	})
	// A group of bars is centred on its case's index, and fills most of that unit.
	width := 0.8 / float64(len(contestants))
	for n, contestant := range contestants {
		listed := false
		for i, c := range cases {
			samples := c.Samples(contestant.Name, metric.Name)
			median, err := stats.Median(samples)
			if err != nil {
				continue // it did not take part
			}
			left := float64(i) - 0.4 + float64(n)*width
			bar, err := plotter.NewPolygon(plotter.XYs{{X: left}, {X: left, Y: median}, {X: left + width, Y: median}, {X: left + width}})
			if err != nil {
				return nil, err
			}
			whisker, err := plotter.NewLine(plotter.XYs{{X: left + width/2, Y: slices.Min(samples)}, {X: left + width/2, Y: slices.Max(samples)}})
			if err != nil {
				return nil, err
			}
			bar.Color, bar.Width = palette[slices.Index(all, contestant)%len(palette)], 0
			if p.Add(bar, whisker); !listed {
				p.Legend.Add(plainText(contestant.Name), bar)
			}
			listed = true
		}
	}
	p.NominalX(labels...)
	p.X.Min, p.X.Max = -0.6, float64(len(cases))-0.4
	p.Y.Max *= 1 + 0.09*float64(len(contestants)) // room for the legend
	return p, nil
}
