#!/bin/sh
# demo.sh BUILD: starts the demo program and attaches pmp to it.
set -eu

# The program prints its pid once its threads run, and ends when this shell does.
ready=$1/demo.ready
rm -f "$ready"
mkfifo "$ready"
"$1/demo" >"$ready" &
read -r pid <"$ready"
rm "$ready"

if [ -t 1 ]; then
    set -- "$1/pmp" "$pid"
else
    set -- "$1/pmp" --duration=3 "$pid"
fi
echo "\$ $*"
trap : INT
"$@"
