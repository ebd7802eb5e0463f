"""Makes a virtual machine's parts from Debian's packages, once, and keeps them."""
import lzma
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SUITE = "bookworm"
PACKAGES = """
    busybox-static base-files bash dash coreutils util-linux mount grep sed findutils
    diffutils gzip tar xz-utils procps libc-bin ncurses-base tmux gcc libc6-dev libstdc++-12-dev
    libgfortran-12-dev musl-tools elfutils libunwind-dev libelf-dev libdw-dev libiberty-dev libncurses-dev
    zlib1g-dev liblzma-dev libzstd-dev liblz4-dev libprotobuf-c-dev libjansson-dev libcmocka-dev python3-pytest
    python3-dev python3-greenlet cython3 redis-server nodejs libstd-rust-dev
""".split()
# An old release's security updates leave the mirrors before the release does.
RELEASE_ONLY = '--setup-hook=sed -i /-security/d "$1/etc/apt/sources.list"'
MODULES = """
    virtio_ring virtio virtio_mmio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk virtio_console
    unix_diag inet_diag tcp_diag
""".split()


@dataclass
class Boot:
    name: str
    suite: str  # whose kernel
    parameters: str
    selection: str


def run(*argv, **options):
    return subprocess.run([str(word) for word in argv], check=True, **options)


def made(path, recipe, what, make):
    """Calls make(path), unless that was done before with the same recipe."""
    stamp = path.with_name(f".{path.name}.made")
    if path.exists() and stamp.exists() and stamp.read_text() == repr(recipe):
        return path
    print(f"Making {path}: {what}", flush=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    stamp.unlink(missing_ok=True)
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    make(path)
    stamp.write_text(repr(recipe))
    return path


def extract(root, arch, suite, packages):
    """Only unpacks: running the packages' scripts would take a binfmt handler."""
    run("mmdebstrap", "--variant=extract", f"--arch={arch}", f"--include={','.join(packages)}", RELEASE_ONLY,
        *["--mode=chrootless"] * (os.geteuid() != 0), suite, root)


def extract_root(root, arch, packages):
    extract(root, arch, SUITE, packages)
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


def make_disk(root, pythons, disk):
    """A Python knows where it was installed, so the guest has each at the path that it has here."""
    inside = root / pythons.relative_to("/")
    shutil.rmtree(inside, ignore_errors=True)
    shutil.copytree(pythons, inside, symlinks=True)
    run("/sbin/mke2fs", "-q", "-t", "ext4", "-d", root, disk, "5G")
    shutil.rmtree(inside)


def pack_initrd(root, kernel, initrd):
    tree = initrd.with_suffix(".tree")
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir()
    shutil.copy(root / "bin/busybox", tree)
    shutil.copy(HERE / "init.sh", tree / "init")
    for order, name in enumerate(MODULES):
        for module in [*kernel.glob(f"lib/modules/**/{name}.ko*"), *kernel.glob(f"usr/lib/modules/**/{name}.ko*")]:
            packed = module.read_bytes()
            (tree / f"{order:02}.ko").write_bytes(lzma.decompress(packed) if module.suffix == ".xz" else packed)
    with open(initrd, "wb") as archive:
        run("cpio", "--create", "--format=newc", "--quiet", input="\n".join(os.listdir(tree)).encode(),
            stdout=archive, cwd=tree)
    shutil.rmtree(tree)


class Machine:
    """A subclass names the CPU, its emulator, kernels and compilers, and the folder of its Pythons."""
    packages = PACKAGES
    programs = ["pmp"]

    def __init__(self, folder, versions_of_python):
        self.folder = folder
        self.root = made(folder / "root", (SUITE, self.packages), f"Debian for {self.arch}, a download of about 200 MB",
                         lambda root: extract_root(root, self.arch, self.packages))
        self.disk = made(folder / "root.img", (SUITE, self.packages, versions_of_python), "the guest's disk",
                         lambda disk: make_disk(self.root, self.pythons, disk))

    def command(self, boot, job, socket):
        kernel, initrd = self.kernel(boot.suite), self.folder / "initrd.cpio"
        pack_initrd(self.root, kernel, initrd)
        return [*self.emulator, "-m", "3G", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
                "-serial", "stdio", "-kernel", str(next(kernel.glob("boot/vmlinuz-*"))), "-initrd", str(initrd),
                "-append", f"console={self.console} loglevel=1 panic=-1 {boot.parameters}",
                "-drive", f"if=none,id=job,format=raw,readonly=on,file={job}",
                "-device", f"virtio-blk-{self.bus},drive=job,serial=job",
                "-drive", f"if=none,id=root,format=raw,snapshot=on,file={self.disk}",
                "-device", f"virtio-blk-{self.bus},drive=root,serial=root",
                "-chardev", f"socket,id=host,fd={socket}",
                "-device", f"virtio-serial-{self.bus}", "-device", "virtserialport,chardev=host"]
