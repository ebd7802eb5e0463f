#!/bin/sh
# Fetches into build/, from conda-forge, what Debian and pyenv lack: new Pythons, Cython 3, and two peers.
set -eu

fetch() {
    prefix=$PWD/build/$1
    shift
    [ -d "$prefix/bin" ] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@"
}

fetch pythons/python3.14 python=3.14 'cython>=3'
fetch pythons/python3.14t python-freethreading=3.14
fetch pythons/python3.15 python=3.15
fetch peers/py-spy py-spy
fetch peers/austin austin
