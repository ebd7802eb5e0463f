#!/bin/sh
# deb.sh FOLDER VERSION: makes a package, beside FOLDER, of the files installed under FOLDER/debian/pmp.
# DEBFULLNAME and DEBEMAIL name the maintainer; the default address is a placeholder.
set -eu
umask 022
version=$2
maintainer="${DEBFULLNAME:-The pmp project} <${DEBEMAIL:-pmp@example.org}>"
date=$(date -R -u -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
cd "$1"
root=debian/pmp
doc=$root/usr/share/doc/pmp
mkdir -p $root/DEBIAN $doc

cat >debian/control <<END
Source: pmp
Section: devel
Priority: optional
Maintainer: $maintainer

Package: pmp
Architecture: any
Depends: \${shlibs:Depends}
Suggests: libdebuginfod1 | libdebuginfod1t64
Description: sampling profiler for running native and Python programs
 pmp attaches to a process that cannot be rebuilt or restarted, samples the
 stacks of all its threads, and shows the hot ones live or as text. It reads
 C, C++, Fortran, Rust, Go, Cython and Python frames, and exports flame graphs
 and pprof, callgrind and speedscope files.
END

cat >debian/changelog <<END
pmp ($version) unstable; urgency=medium

  * Package of version $version.

 -- $maintainer  $date
END

cat >$doc/copyright <<END
Copyright $(date -u -d "$date" +%Y) the authors of pmp.

The source of pmp states no licence, and this package adds none.
END

gzip -9n <debian/changelog >$doc/changelog.gz
gzip -9n $root/usr/share/man/man*/*
$STRIP --remove-section=.comment --remove-section=.note $root/usr/bin/pmp
(cd $root && find usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
chmod -R u=rwX,go=rX $root

dpkg-shlibdeps $root/usr/bin/pmp
dpkg-gencontrol -P$root
dpkg-deb --root-owner-group --build $root ..
