#!/busybox sh
# shellcheck shell=dash
# The guest's first process: mounts the disk, unpacks the job onto it, and hands over to that.
/busybox mkdir -p /bin /dev /sys /new
/busybox --install -s /bin
for module in /*.ko; do
    insmod "$module"
done
mount -t devtmpfs dev /dev
mount -t sysfs sys /sys
disk() {
    echo "/dev/$(grep -l "$1" /sys/block/*/serial | cut -d/ -f4)"
}
mount -t ext4 "$(disk root)" /new
tar -xf "$(disk job)" -C /new
mount --move /dev /new/dev
mkdir -p /new/dev/pts /new/dev/shm
mount -t devpts devpts /new/dev/pts
mount -t tmpfs shm /new/dev/shm
mount -t proc proc /new/proc
mount --move /sys /new/sys
ln -s /proc/self/fd /new/dev/fd
ln -s fd/0 /new/dev/stdin
ln -s fd/1 /new/dev/stdout
ln -s fd/2 /new/dev/stderr
ip link set lo up
exec switch_root /new /bin/sh /job.sh
