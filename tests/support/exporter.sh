# shellcheck shell=sh
# For snippets that drive an exporter on a device. Sourcing this pins them to one CPU, because the
# emulated CPUs share one instruction count.
taskset -p 1 $$ >/dev/null
root=/sys/fs/cgroup
url=http://127.0.0.1:9777

# start COMMAND...: returns once the exporter serves.
start() {
	: >log
	"$@" 2>>log &
	exporter=$!
	until grep -q serving log; do
		kill -0 "$exporter" || { cat log >&2 && return 1; }
		usleep 50000
	done
}

stop() {
	kill "$exporter"
	wait "$exporter"
	cat log >&2
}

# scrape NAME
scrape() {
	wget -qO "$1.page" "$url/metrics"
}

# make_cgroups PATH...: returns once an exporter has had time to notice.
make_cgroups() {
	for path; do
		mkdir -p "$root$path"
	done
	usleep 100000
}

# inside PATH COMMAND...
inside() {
	# shellcheck disable=SC2016
	sh -c 'echo 0 >"$0/cgroup.procs"; shift; usleep 20000; exec "$@"' "$root$1" "$@"
}

# remove_cgroups [ROOT]
remove_cgroups() {
	find "${1:-$root}" -mindepth 1 -depth -type d -exec rmdir {} +
}

# metric NAME: prints its value. NAME is a pattern, with any labels.
metric() {
	wget -qO - "$url/metrics" | sed -n "s/^$1 //p"
}

# await_metric NAME LEAST
await_metric() {
	until [ "$(metric "$1")" -ge "$2" ]; do
		sleep 1
	done
}
