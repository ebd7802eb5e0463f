#!/busybox sh
# shellcheck shell=dash
# The guest's first process: mounts the disk, unpacks the job onto it, and hands over to that.
/busybox mkdir -p /bin /dev /new
/busybox --install -s /bin
for module in /*.ko; do
    insmod "$module"
done
mount -t devtmpfs dev /dev
mount -t ext4 /dev/vda /new
tar -xf /dev/vdb -C /new
mount --move /dev /new/dev
mkdir -p /new/dev/pts /new/dev/shm
mount -t devpts devpts /new/dev/pts
mount -t tmpfs shm /new/dev/shm
mount -t proc proc /new/proc
mount -t sysfs sys /new/sys
ln -s /proc/self/fd /new/dev/fd
ln -s fd/0 /new/dev/stdin
ln -s fd/1 /new/dev/stdout
ln -s fd/2 /new/dev/stderr
ip link set lo up
exec switch_root /new /bin/sh /job.sh
