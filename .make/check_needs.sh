#!/bin/sh
# check_needs.sh CC LDFLAGS PKG_CONFIG ARCH LIBRARY...: names whatever the build needs and cannot find.
set -u
cc=$1 link_flags=$2 pkg_config=$3 arch=$4
shift 4
packages=

lacks() {
    echo "pmp needs $1, which was not found." >&2
    packages="$packages $2"
}

package_of() {
    case $1 in
    libunwind-*) echo libunwind-dev ;;
    ncursesw) echo libncurses-dev ;;
    zlib) echo zlib1g-dev ;;
    *) echo "lib${1#lib}-dev" ;;
    esac
}

# shellcheck disable=SC2086 # flags are words
if [ -z "$arch" ]; then
    lacks "a C compiler ($cc)" "gcc libc6-dev"
elif [ ! -d "pmp/arch/$arch" ]; then
    echo "pmp has no port to $arch, which is what $cc compiles for." >&2
    exit 1
elif ! echo 'int main(void) { return 0; }' | $cc -x c - -o /dev/null $link_flags -liberty 2>/dev/null; then
    lacks "the library libiberty" libiberty-dev
fi

command -v protoc-c >/dev/null || lacks "the program protoc-c" protobuf-c-compiler

if $pkg_config --version >/dev/null 2>&1; then
    for library; do
        $pkg_config --exists "$library" || lacks "the library $library" "$(package_of "$library")"
    done
else
    lacks "the program $pkg_config" pkg-config
fi

[ -z "$packages" ] && exit 0
echo "On Debian or Ubuntu: sudo apt-get install $(echo "$packages" | xargs -n 1 | uniq | xargs)" >&2
echo "Or run 'make demo', which installs what is missing." >&2
exit 1
