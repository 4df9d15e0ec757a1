#!/bin/sh
# Starts a Ray node for Deixis on a plain machine. Further options go to `ray start`.
#   RAY_AUTH_TOKEN=... start-node.sh THIS_IP               the head
#   RAY_AUTH_TOKEN=... start-node.sh THIS_IP HEAD_IP       a worker
set -eu

usage() {
    echo "usage: RAY_AUTH_TOKEN=TOKEN $0 THIS_IP [HEAD_IP] [--OPTION ...]" >&2
    exit 2
}
[ -n "${RAY_AUTH_TOKEN:-}" ] || usage
case "${1:--}" in -*) usage ;; esac
this=$1
shift

# Ray posts one usage report even when they are off.
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/

# Ray opens its folder of logs and sockets to every account, so it goes inside one that is closed.
private=${RAY_TMPDIR:-/tmp}/deixis-$(id -u)
mkdir -m 700 "$private" 2>/dev/null || true
if [ -z "$(find "$private" -prune -type d -user "$(id -u)" -perm 700)" ]; then
    echo "$0: $private is not a folder that only you can open. Remove it, or set RAY_TMPDIR." >&2
    exit 1
fi

case "${1:--}" in
-*)
    # Without this file, the head asks the cloud's metadata addresses who hosts it.
    [ -e "$HOME/ray_bootstrap_config.yaml" ] || echo "{}" >"$HOME/ray_bootstrap_config.yaml"
    exec ray start --head --node-ip-address "$this" --port 6379 --include-dashboard false \
        --temp-dir "$private/ray" "$@"
    ;;
*)
    head=$1
    shift
    exec ray start --address "$head:6379" --node-ip-address "$this" --temp-dir "$private/ray" "$@"
    ;;
esac
