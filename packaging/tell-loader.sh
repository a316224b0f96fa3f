#!/bin/sh
# Run by `meson install` with the library's folder, so that the bare LD_PRELOAD=libprof.so works where it can.
[ -z "$DESTDIR" ] || exit 0
PATH=$PATH:/usr/sbin:/sbin

[ ! -w /etc ] || ldconfig
if ! ldconfig -p | grep -qF "=> $1/libprof.so"; then
    echo "The loader does not search $1. Use \`analyzer run\`, or give LD_PRELOAD the whole path: $1/libprof.so"
fi
