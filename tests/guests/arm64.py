"""An emulated ARM64 machine, and the compilers for it."""
import re
import shutil
import subprocess

from machine import Boot, Machine, made, run

PYTHONS = ["3.9", "3.10", "3.12", "3.13", "3.14", "3.14t"] if shutil.which("micromamba") else []
CROSS_COMPILERS = ["g++-aarch64-linux-gnu", "gfortran-aarch64-linux-gnu"]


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


class Arm64(Machine):
    arch, triplet, console, bus = "arm64", "aarch64-linux-gnu", "ttyAMA0", "device"
    packages = ["linux-image-cloud-arm64", *Machine.packages]
    boots = [Boot("arm64", "bookworm", "", "arm64.txt")]
    # Its CPU has pointer authentication, with a hash that is quick to emulate.
    emulator = ["qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off,sme=off", "-smp", "2"]

    def __init__(self, folder):
        self.compilers = made(folder / "compilers", CROSS_COMPILERS, "Debian's cross compilers", extract_compilers)
        self.pythons = made(folder / "pythons", PYTHONS, "more versions of Python, if there is micromamba",
                            fetch_pythons)
        super().__init__(folder, PYTHONS)

    def kernel(self, suite):
        return self.root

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
