#!/bin/sh
# Counts the gate's false alarms and catches on this machine. Run it from the
# root of the repository. Arguments go to kbench gate.
set -eu

same=${SAME:-20} planted=${PLANTED:-10}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

api=$(go list -f '{{.Dir}}' ./cluster/internal/api)
sed 's/^func (s \*Server) produce(.*{$/& plantedSlowdown();/' "$api/produce.go" >"$work/produce.go"
grep -q plantedSlowdown "$work/produce.go" || { echo "$0: Server.produce is no longer in $api/produce.go" >&2; exit 2; }
cp "$(dirname "$0")/slowdown.go" "$work"
cat >"$work/overlay.json" <<EOF
{"Replace": {"$api/produce.go": "$work/produce.go", "$api/slowdown.go": "$work/slowdown.go"}}
EOF
CGO_ENABLED=0 go build -o "$work/plain" ./cmd/kbench
CGO_ENABLED=0 go build -overlay "$work/overlay.json" -o "$work/planted" ./cmd/kbench

# gates HEAD TIMES ARGUMENT... adds the verdict of each gate to HEAD.verdicts.
gates() {
	head=$1 times=$2
	shift 2
	: >"$work/$head.verdicts"
	for i in $(seq "$times"); do
		status=0 began=$(date +%s)
		"$work/plain" gate --base "$work/plain" --head "$work/$head" --no-counters --out "$work/results" "$@" >"$work/log" 2>&1 || status=$?
		# A gate that broke has status 1 too, and is neither an alarm nor a catch.
		if [ $status != 0 ] && [ $status != 4 ] && ! grep -q 'head is worse than base' "$work/log"; then
			cat "$work/log" >&2
			exit 2
		fi
		echo "$head $i of $times, $(($(date +%s) - began)) s: $(grep '^Verdict' "$work/log" | tee -a "$work/$head.verdicts")"
	done
}
count() { grep -c "^Verdict: $2" "$work/$1.verdicts" || true; }

gates plain "$same" "$@"
gates planted "$planted" "$@"
alarms=$(count plain worse) caught=$(count planted worse)
echo "one binary against itself: $alarms alarms in $same gates ($(count plain 'too noisy') too noisy to tell)"
echo "a planted 15% slowdown: caught in $caught of $planted gates ($(count planted 'too noisy') too noisy to tell)"
[ $((alarms * 20)) -le "$same" ] && [ $((caught * 10)) -ge $((planted * 9)) ]
