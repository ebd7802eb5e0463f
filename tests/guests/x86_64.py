"""An x86-64 machine with the kernels of old and new distributions, locked down as servers are."""
from machine import Boot, Machine, extract, made


def settings(yama, paranoia):
    return f"sysctl.kernel.yama.ptrace_scope={yama} sysctl.kernel.perf_event_paranoid={paranoia}"


class X86(Machine):
    arch, triplet, console, bus = "amd64", "x86_64-linux-gnu", "ttyS0", "pci"
    packages = [*Machine.packages, "gcc-multilib", "runsc", "libbz2-dev", "docker.io", "systemd"]
    programs = [*Machine.programs, "pmp-static"]
    boots = [Boot("old", "bullseye", settings(1, 3), "x86_64.txt"),
             Boot("new", "trixie", settings(1, 2), "x86_64.txt"),
             Boot("yama2", "trixie", settings(2, 3), "locked_down.txt"),
             Boot("yama3", "bullseye", settings(3, 2), "locked_down.txt")]
    # Emulated, as KVM often fails inside another virtual machine. Six of its CPUs are possible but absent.
    emulator = ["qemu-system-x86_64", "-cpu", "max", "-smp", "2,maxcpus=8"]

    def __init__(self, folder):
        self.pythons = folder / "pythons"
        self.pythons.mkdir(parents=True, exist_ok=True)
        super().__init__(folder, [])

    def kernel(self, suite):
        return made(self.folder / suite, suite, "a kernel",
                    lambda root: extract(root, self.arch, suite, ["linux-image-cloud-amd64"]))

    def compiler(self, name):
        return [name, f"--sysroot={self.root}"] if name in ("gcc", "g++", "gfortran", "clang", "clang++") else None
