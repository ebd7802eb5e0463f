#!/bin/sh
# fetch_pythons.sh FOLDER: adds, from conda-forge, the Python versions that pyenv and Debian lack, and Cython 3.
set -eu
folder=$1

fetch() {
    prefix=$folder/python$1
    shift
    [ -x "$prefix/bin/python" ] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@"
}

mkdir -p "$folder"
folder=$(realpath "$folder")
fetch 3.14 python=3.14 'cython>=3'
fetch 3.14t python-freethreading=3.14
fetch 3.15 python=3.15
