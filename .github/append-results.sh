#!/bin/sh
# usage: append-results.sh RESULTS HISTORY
#
# Adds the folder RESULTS to the branch benchmark-data of origin, which it starts
# if there is none, and leaves that branch checked out in the new folder HISTORY.
set -eu

branch=benchmark-data
results=$(cd "$1" && pwd)
run=$(date -u +%Y%m%d-%H%M%S)-$(git rev-parse --short HEAD)

git worktree add --quiet --detach "$2"
cd "$2"
git switch --quiet --orphan "$branch"

# Another run may push between this one's fetch and its push.
for _ in 1 2 3; do
	if git ls-remote --exit-code --heads origin "$branch" >/dev/null; then
		git fetch --quiet origin "$branch"
		git reset --quiet --hard FETCH_HEAD
	fi
	mkdir -p "$run"
	cp -R "$results/." "$run"
	git add "$run"
	git -c user.name=kbench -c user.email=kbench@invalid commit --quiet --allow-empty -m "Add the results of $run"
	git push --quiet origin "HEAD:refs/heads/$branch" && exit
done
exit 1
