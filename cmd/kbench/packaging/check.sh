#!/usr/bin/env bash
# Tries the committed tree in the three ways that users get it: as a release archive,
# installed from a clone, and as a library. Run it as make dist-check.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
module=$(go list -m)
commit=$(git rev-parse HEAD)
version=v0.0.1-check
git clone --quiet "file://$(git rev-parse --show-toplevel)" "$work/clone"
git -C "$work/clone" checkout --quiet "$commit"

# try BINARY VERSION-PATTERN runs the binary where it can find nothing of the source.
try() (
	cd "$(mktemp -d "$work/empty.XXXX")"
	said=$("$1" version)
	grep "^kbench $2 (commit $commit," <<<"$said" || { echo "unexpected version: $said" >&2; exit 1; }
	"$1" bench
	"$1" sim run
)

echo "== the archive"
platform=$(go env GOOS)/$(go env GOARCH)
make -s -C "$work/clone" dist VERSION=$version PLATFORMS="$platform" DIST="$work/dist"
(cd "$work/dist" && shasum -a 256 -c SHA256SUMS && tar -xzf ./*.tar.gz)
try "$work"/dist/kbench-*/kbench $version

echo "== the same archive from another folder"
git clone --quiet "$work/clone" "$work/elsewhere"
make -s -C "$work/elsewhere" dist VERSION=$version PLATFORMS="$platform" DIST="$work/again"
cmp "$work/dist/SHA256SUMS" "$work/again/SHA256SUMS"

# With these two settings the steps below reuse what the archive's build has compiled.
export CGO_ENABLED=0 GOFLAGS=-trimpath

echo "== go install"
(cd "$work/clone" && GOBIN="$work/bin" go install ./cmd/kbench)
try "$work/bin/kbench" 'v[0-9].*'

echo "== kbenchtest in another module"
mkdir "$work/shop"
cp "$work/clone/cmd/kbench/packaging/testdata/shop_test.go" "$work/clone/go.sum" "$work/shop"
cd "$work/shop"
go mod init example.com/shop
go mod edit -require "$module@v0.0.0" -replace "$module=$work/clone"
go test -mod=mod -count=1 .
