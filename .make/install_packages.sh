#!/bin/sh
# install_packages.sh GROUP: installs the packages of a group in packages.txt that are missing, and says so.
set -eu

members() {
    sed -n "s/^$1://p" "$(dirname "$0")/packages.txt" | xargs -n 1 | while read -r word; do
        case $word in
        @*) members "${word#@}" ;;
        *) echo "$word" ;;
        esac
    done
}

wanted=$(members "$1" | sort -u)
if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. There, this needs: $(echo "$wanted" | xargs)"
    exit 0
fi

installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
missing=$(echo "$wanted" | grep -vxF "$installed" | xargs)
[ -n "$missing" ] || exit 0

sudo=
if [ "$(id -u)" != 0 ]; then
    sudo=sudo
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing, and there is no sudo. As root, run: apt-get install $missing" >&2
        exit 1
    fi
fi

echo "Installing missing packages with ${sudo:+sudo }apt-get: $missing"
# One unreachable source need not stop the rest.
$sudo apt-get update -qq || true

available=
for package in $missing; do
    if apt-cache show "$package" 2>/dev/null | grep -q '^Package:'; then
        available="$available $package"
    else
        echo "This system offers no package $package; going on without it."
    fi
done

# shellcheck disable=SC2086 # a list of words
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-remove --no-install-recommends $available </dev/null
