#!/bin/sh
# fuzz.sh BUILD NAME [LIBFUZZER_FLAG]...: runs one fuzzer. Its corpus, log and findings stay in BUILD/NAME/.
set -eu
fuzzer=$1/fuzz_$2 work=$1/$2 name=$2
shift 2

mkdir -p "$work/corpus"
set -- "$@" "$work/corpus"
[ ! -d "tests/fuzz/seeds/$name" ] || set -- "$@" "tests/fuzz/seeds/$name"
[ ! -f "tests/fuzz/$name.dict" ] || set -- "-dict=tests/fuzz/$name.dict" "$@"

if "$fuzzer" -timeout=25 -artifact_prefix="$work/" "$@" >"$work/log" 2>&1; then
    echo "fuzz_$name: $(grep '^Done' "$work/log")"
else
    tail -n 60 "$work/log"
    exit 1
fi
