#!/bin/sh
# Short commands, as in a configure script.
i=0
while [ $((i += 1)) -le 200 ]; do
    echo "line $i" | sed s/line/row/ | grep -c row
done
