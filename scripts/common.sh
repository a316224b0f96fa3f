# shellcheck shell=bash
# Shared by the scripts in this folder. Sourcing it changes to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Where the tests are built. The harness reads the variable too.
export LIBPROF_BUILD=${LIBPROF_BUILD:-$PWD/build-test}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Prints the packages of scripts/packages-LIST.txt that are not there yet.
missing_packages() {
    local package command
    while read -r package command; do
        [[ -z $package || $package == \#* ]] && continue
        [[ -n $command ]] && PATH=$PATH:/usr/sbin command -v "$command" >/dev/null && continue
        [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || echo "$package"
    done <"scripts/packages-$1.txt"
}

# install_packages LIST...
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here: assuming that what scripts/packages-*.txt lists is installed." >&2
        return
    fi
    local list package missing=()
    for list; do
        mapfile -t -O "${#missing[@]}" missing < <(missing_packages "$list")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    as_root apt-get -qq update || echo "Going on with the package indexes at hand." >&2
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=600 install --no-install-recommends "${missing[@]}" >/dev/null

    # Debian starts a server as it installs it. The tests start their own, on loopback.
    [[ -d /run/systemd/system ]] || return 0
    for package in "${missing[@]}"; do
        case $package in
        memcached | nginx-light | postgresql | prometheus | redis-server) as_root systemctl disable --now --quiet "${package%-light}" ;;
        esac
    done
}

# What package.json lists: the page's linters, and a schema for the tests.
install_node_packages() {
    [[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --ignore-scripts --no-audit --no-fund --silent
}

# install_pythons PATTERN: those of scripts/pythons.txt whose name matches. Debian has only one version, and no memray.
install_pythons() {
    export LIBPROF_PYTHONS=$LIBPROF_BUILD/pythons
    local words
    while read -r -a words; do
        # shellcheck disable=SC2053 # it is a pattern
        [[ ${words[0]} == $1 && ${words[0]} != \#* && ! -f $LIBPROF_PYTHONS/${words[0]}/ready ]] || continue
        command -v micromamba >/dev/null || { echo "Install micromamba: Python ${words[0]} needs it." >&2 && return 1; }
        echo "Installing Python ${words[0]}"
        rm -rf "${LIBPROF_PYTHONS:?}/${words[0]}"
        micromamba create -y -q -p "$LIBPROF_PYTHONS/${words[0]}" --override-channels -c conda-forge "${words[@]:1}" \
            >/dev/null </dev/null
        touch "$LIBPROF_PYTHONS/${words[0]}/ready"
    done <scripts/pythons.txt
}

# apt_with_sources ARGUMENT...: apt-get on the machine's own archives of Debian, with their source packages. Its lists
# are in the current folder, where only the caller sees them.
apt_with_sources() {
    local options=(-qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o APT::Sandbox::User="$(id -un)")
    if [[ ! -f sources.list ]]; then
        mkdir -p lists/partial cache
        # shellcheck disable=SC2016 # these are apt's fields
        apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' 'Label: Debian' |
            sort -u >sources.list
        apt-get "${options[@]}" update
    fi
    apt-get "${options[@]}" "$@"
}

# build FOLDER [MESON OPTION...]; .ci/run has two scripts that build in one folder at once.
build() {
    [[ -f $1/build.ninja ]] || meson setup "$@"
    flock "$1" ninja -C "$1"
}
