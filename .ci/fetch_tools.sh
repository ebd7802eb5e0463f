#!/bin/sh
# Fetches into build/, from conda-forge and npm, what Debian and pyenv lack: new Pythons, Cython 3, and some tools.
set -eu

fetch() {
    prefix=$PWD/build/$1
    shift
    [ -d "$prefix/bin" ] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@"
}

fetch pythons/python3.13t python-freethreading=3.13
fetch pythons/python3.14 python=3.14 'cython>=3'
fetch pythons/python3.14t python-freethreading=3.14
fetch pythons/python3.15 python=3.15
fetch pythons/python3.12-numba python=3.12 numba
fetch pythons/python3.8-greenlet python=3.8 greenlet=1
for version in 3.10 3.12 3.14; do
    fetch "pythons/python$version-greenlet" "python=$version" greenlet
done

# Apart, since together they resolve to older versions. Linked, so that their Pythons stay off PATH.
fetch tools/py-spy py-spy
fetch tools/austin austin
fetch tools/pystack pystack
fetch tools/gprof2dot gprof2dot
mkdir -p build/tools/bin
ln -sf ../py-spy/bin/py-spy ../austin/bin/austinp ../gprof2dot/bin/gprof2dot ../pystack/bin/pystack build/tools/bin/

fetch tools/go go-nocgo
ln -sf ../go/bin/go build/tools/bin/go-newest

# For its published schema.
npm install --silent --ignore-scripts --prefix build/tools/speedscope speedscope
ln -sf ../speedscope/node_modules/.bin/speedscope build/tools/bin/

# The Firefox Profiler's loader and queries. It asks for a newer Node.js than Debian's, which stays off PATH.
fetch tools/node nodejs=24
npm install --silent --ignore-scripts --prefix build/tools/profiler-cli @firefox-devtools/profiler-cli@0.10.0
cat >build/tools/bin/profiler-cli <<EOF
#!/bin/sh
exec "$PWD/build/tools/node/bin/node" "$PWD/build/tools/profiler-cli/node_modules/.bin/profiler-cli" "\$@"
EOF
chmod +x build/tools/bin/profiler-cli
