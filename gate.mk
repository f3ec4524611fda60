# The regression gate and the dashboard. docs/regressions.md describes both.

COUNTERS := perf/counters.json
BASE ?= HEAD
GATE_FLAGS ?=
RESULTS ?= kbench-results
DASHBOARD ?= $(RESULTS)/index.html
CHROMIUM ?= chromium

.PHONY: gate gate-base gate-calibration counters counters-accept dashboard dashboard-picture

# Judges the work tree against the commit BASE.
gate: build gate-base
	bin/kbench gate --base bin/kbench-base --head bin/kbench --accepted $(COUNTERS) --out "$(RESULTS)" \
		--commit "$$(git describe --always --dirty --abbrev=40 --exclude='*')" $(GATE_FLAGS)

# The folder is the same each time, so that Go's build cache applies.
gate-base:
	@set -e; commit=$$(git rev-parse --verify "$(BASE)^{commit}"); \
	tree=bin/.base; rm -rf "$$tree"; mkdir -p "$$tree"; trap 'rm -rf "$$tree"' EXIT; \
	git archive "$$commit" | tar -x -C "$$tree"; \
	echo "building $$commit as bin/kbench-base"; \
	CGO_ENABLED=0 go build -C "$$tree" -buildvcs=false -o "$(CURDIR)/bin/kbench-base" ./cmd/kbench

# Twenty gates of one binary against itself, and ten against a planted slowdown. Run it on an idle machine.
gate-calibration:
	perf/testdata/calibration/run.sh $(GATE_FLAGS)

counters: build
	bin/kbench gate counters --check $(COUNTERS)

counters-accept: build
	bin/kbench gate counters --accept $(COUNTERS)

dashboard: build
	mkdir -p "$(RESULTS)"
	bin/kbench report dashboard "$(RESULTS)" --out "$(DASHBOARD)"

# The README's picture, of the one-broker run that is kept in results/.
PICTURE ?= docs/dashboard.png
PICTURE_RESULTS ?= results/single-*.json
PICTURE_SECTION ?= systems
dashboard-picture: build
	@set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	cp $(PICTURE_RESULTS) "$$work"; \
	bin/kbench report dashboard "$$work" --out "$$work/page.html"; \
	echo '<style>section:has(~ #$(PICTURE_SECTION)) { display: none }</style>' >>"$$work/page.html"; \
	$(CHROMIUM) --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update \
		--disable-sync $$([ "$$(id -u)" != 0 ] || echo --no-sandbox) --user-data-dir="$$work/profile" --log-level=3 \
		--hide-scrollbars --window-size=1280,900 --screenshot="$(PICTURE)" "file://$$work/page.html"
