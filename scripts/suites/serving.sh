# shellcheck shell=bash
# Shared by the scripts that start a server inside the sandbox.
set -u

# await PID COMMAND...: waits until the command succeeds, and gives up if the process ends.
await() {
    until "${@:2}" &>/dev/null; do
        kill -0 "$1" || exit 1
        sleep 0.1
    done
}

# Under a bare LD_PRELOAD nothing else prints a report, and the summary of `run` is too short to look for a name in.
save_report() {
    [[ -z $(ls /run/profiles) ]] || /opt/build/analyzer/analyzer --metric alloc-bytes --top 40 /run/profiles >/run/out/report
}
