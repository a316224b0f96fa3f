#!/bin/sh
# Prints the files, one after another, as the bytes of a C array.
# Modules are joined into one by dropping their imports, so they share a scope and their top-level names must differ.
set -eu
sed '/^import .*;$/d; /^import /,/;$/d' "$@" | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'
