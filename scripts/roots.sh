# shellcheck shell=bash
# Makes and enters root file systems of other Debian or Ubuntu releases. For root, after common.sh.

roots=${LIBPROF_ROOTS:-$PWD/build-roots}

# make_root RELEASE FOLDER: the least that debootstrap installs, in place of whatever the folder held.
make_root() {
    install_packages roots
    rm -rf --one-file-system "$2"
    mkdir -p "$2" "$roots/packages"
    debootstrap --variant=minbase --cache-dir="$(realpath "$roots/packages")" "$1" "$2" ${LIBPROF_MIRROR:+"$LIBPROF_MIRROR"} >"$2.log" ||
        { tail "$2.log" >&2 && return 1; }
    # It reaches the package archives as this machine does, and starts no server that it installs.
    cp /etc/hosts "$2/etc/"
    [[ -z ${APT_CONFIG:-} ]] || cp "$APT_CONFIG" "$2/etc/apt/apt.conf"
    mkdir -p "$2/usr/local/share/ca-certificates"
    cp -rL /usr/local/share/ca-certificates/. "$2/usr/local/share/ca-certificates" 2>/dev/null || true
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$2/usr/sbin/policy-rc.d"
    echo force-unsafe-io >"$2/etc/dpkg/dpkg.cfg.d/unsafe-io"
}

# in_root FOLDER COMMAND...: not by chroot, inside which the kernel makes no user namespace.
in_root() {
    # shellcheck disable=SC2016 # for the inner shell
    unshare --mount --pid --fork --kill-child bash -ec '
        mount --bind "$0" "$0"
        cd "$0"
        mount -t proc proc proc
        mount --rbind /sys sys
        mount --rbind /dev dev
        mount -t tmpfs tmpfs dev/shm
        pivot_root . mnt
        hash -r
        umount --lazy /mnt
        env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin:/sbin:/bin \
            NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt "$@" &
        wait $!' "$@"
}
