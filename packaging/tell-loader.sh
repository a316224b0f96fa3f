#!/bin/sh
# Run by `meson install`, so that the bare LD_PRELOAD=libprof.so works at once.
PATH=$PATH:/usr/sbin:/sbin
if [ -z "$DESTDIR" ] && [ -w /etc ]; then
    ldconfig
fi
