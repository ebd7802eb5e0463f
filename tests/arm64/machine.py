"""Makes the emulated machine's parts from Debian's packages, once, and keeps them."""
import os
import re
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
SUITE = "bookworm"
PACKAGES = """
    linux-image-cloud-arm64 busybox-static base-files bash dash coreutils util-linux mount grep sed findutils
    diffutils gzip tar xz-utils procps libc-bin ncurses-base tmux gcc libc6-dev libstdc++-12-dev
    libgfortran-12-dev musl-tools elfutils libunwind-dev libelf-dev libdw-dev libiberty-dev libncurses-dev
    zlib1g-dev liblzma-dev libzstd-dev liblz4-dev libprotobuf-c-dev libjansson-dev libcmocka-dev python3-pytest
    python3-dev python3-greenlet cython3 redis-server nodejs libstd-rust-dev
""".split()
PYTHONS = ["3.9", "3.10", "3.12", "3.13", "3.14", "3.14t"] if shutil.which("micromamba") else []
CROSS_COMPILERS = ["g++-aarch64-linux-gnu", "gfortran-aarch64-linux-gnu"]
MODULES = ["virtio_ring", "virtio", "virtio_mmio", "virtio_blk", "virtio_console"]


def run(*argv, **options):
    return subprocess.run([str(word) for word in argv], check=True, **options)


def made(path, recipe, what, make):
    """Calls make(path), unless that was done before with the same recipe."""
    stamp = path.with_name(f".{path.name}.made")
    if path.exists() and stamp.exists() and stamp.read_text() == repr(recipe):
        return path
    print(f"Making {path}: {what}", flush=True)
    stamp.unlink(missing_ok=True)
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    make(path)
    stamp.write_text(repr(recipe))
    return path


def extract_root(root):
    """Only unpacks: running the packages' scripts would take a binfmt handler."""
    run("mmdebstrap", "--variant=extract", "--arch=arm64", f"--include={','.join(PACKAGES)}",
        *["--mode=chrootless"] * (os.geteuid() != 0), SUITE, root)
    for link in filter(Path.is_symlink, root.rglob("*")):
        target = os.readlink(link)
        if target.startswith("/"):  # the cross linker would follow it out of the tree
            link.unlink()
            link.symlink_to(os.path.relpath(root / target[1:], link.parent))
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\nnogroup:x:65534:\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    # Bytecode is the same on every CPU, and the guest would take minutes over it.
    if (version := next(root.glob("usr/lib/python3.*")).name) and shutil.which(version, path="/usr/bin"):
        subprocess.run([f"/usr/bin/{version}", "-m", "compileall", "-qq", "-s", root, "-p", "/",
                        root / "usr/lib" / version, root / "usr/lib/python3"])


def extract_compilers(folder):
    """Installing them would remove gcc-multilib. Their own C library is left out, for the guest's."""
    plan = run("apt-cache", "depends", "--recurse", "--important", *CROSS_COMPILERS,
               stdout=subprocess.PIPE, text=True).stdout
    packages = re.findall(r"^(?:gcc|g\+\+|cpp|gfortran)\S*-aarch64-linux-gnu$|^lib(?!c6)\S*-arm64-cross$", plan, re.M)
    folder.mkdir()
    run("apt-get", "download", "-qq", "-o", "APT::Sandbox::User=root", *packages, cwd=folder)
    for package in list(folder.glob("*.deb")):
        run("dpkg-deb", "--extract", package, folder)
        package.unlink()
    (folder / "usr/aarch64-linux-gnu/bin").symlink_to("/usr/aarch64-linux-gnu/bin")


def fetch_pythons(folder):
    folder.mkdir()
    for version in PYTHONS:
        package = f"python-freethreading={version[:-1]}" if version.endswith("t") else f"python={version}"
        run("micromamba", "create", "--quiet", "--yes", "--platform=linux-aarch64", "--channel=conda-forge",
            f"--prefix={folder}/python{version}", package)


def make_disk(root, pythons, disk):
    """A Python knows where it was installed, so the guest has each at the path that it has here."""
    inside = root / pythons.relative_to("/")
    shutil.rmtree(inside, ignore_errors=True)
    shutil.copytree(pythons, inside, symlinks=True)
    run("/sbin/mke2fs", "-q", "-t", "ext4", "-d", root, disk, "5G")
    shutil.rmtree(inside)


def pack_initrd(root, initrd):
    tree = initrd.with_suffix(".tree")
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir()
    shutil.copy(root / "bin/busybox", tree)
    shutil.copy(HERE / "init.sh", tree / "init")
    for order, name in enumerate(MODULES):
        for module in root.glob(f"lib/modules/**/{name}.ko"):
            shutil.copy(module, tree / f"{order}.ko")
    with open(initrd, "wb") as archive:
        run("cpio", "--create", "--format=newc", "--quiet", input="\n".join(os.listdir(tree)).encode(),
            stdout=archive, cwd=tree)
    shutil.rmtree(tree)


class Machine:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.root = made(folder / "root", (SUITE, PACKAGES), "Debian for arm64, a download of about 200 MB",
                         extract_root)
        self.compilers = made(folder / "compilers", CROSS_COMPILERS, "Debian's cross compilers", extract_compilers)
        self.pythons = made(folder / "pythons", PYTHONS, "more versions of Python, if there is micromamba",
                            fetch_pythons)
        self.disk = made(folder / "root.img", (SUITE, PACKAGES, PYTHONS), "the guest's disk",
                         lambda disk: make_disk(self.root, self.pythons, disk))
        self.initrd = folder / "initrd.cpio"
        pack_initrd(self.root, self.initrd)

    def compiler(self, name):
        """The command that compiles on the host as `name` would in the guest; None if there is none."""
        if name in ("gcc", "g++", "gfortran"):
            return [f"{self.compilers}/usr/bin/aarch64-linux-gnu-{name}", f"--sysroot={self.root}"]
        if name in ("clang", "clang++"):
            return [name, "--target=aarch64-linux-gnu", f"--sysroot={self.root}"]
        if name == "go":
            return ["env", "GOARCH=arm64", f"GOCACHE={self.root.with_name('go')}", name]
        if name == "rustc":  # Debian's, to match the guest's standard library
            linker, sysroot = self.compiler("gcc")
            return ["/usr/bin/rustc", "--target=aarch64-unknown-linux-gnu", f"--sysroot={self.root}/usr",
                    f"-Clinker={linker}", f"-Clink-arg={sysroot}"]
        return None

    def command(self, job, socket):
        """The emulator's command line. Its CPU has pointer authentication, with a hash that is quick to emulate."""
        return ["qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off,sme=off",
                "-smp", "2", "-m", "3G", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
                "-serial", "stdio", "-kernel", str(next(self.root.glob("boot/vmlinuz-*"))),
                "-initrd", str(self.initrd), "-append", "console=ttyAMA0 loglevel=1 panic=-1",
                "-drive", f"if=none,id=job,format=raw,readonly=on,file={job}",
                "-device", "virtio-blk-device,drive=job",
                "-drive", f"if=none,id=root,format=raw,snapshot=on,file={self.disk}",
                "-device", "virtio-blk-device,drive=root",
                "-chardev", f"socket,id=host,fd={socket}",
                "-device", "virtio-serial-device", "-device", "virtserialport,chardev=host"]
