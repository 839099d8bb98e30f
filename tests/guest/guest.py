"""Boots a real kernel in QEMU with the cross-built collector, runs jobs in it, and brings their files out."""
import collections
import re
import shutil
import stat
import subprocess
from pathlib import Path

from harness import BUILD, ENVIRONMENT, PROGRAMS, SOURCE

Job = collections.namedtuple("Job", "status output")


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, env=ENVIRONMENT).stdout.strip()


def fetched(what):
    return Path(output_of(SOURCE / "tests/guest/fetch", what))


def cross_built(architecture):
    return Path(output_of(SOURCE / "scripts/cross-build", architecture, BUILD / architecture, "--enable-werror"))


def cpio(root):
    """An initial RAM disk in the "newc" format."""
    entries = [(str(path.relative_to(root)), path.stat().st_mode, path.read_bytes() if path.is_file() else b"", (0, 0))
               for path in sorted(root.rglob("*"))]
    archive = bytearray()
    for inode, (name, mode, data, device) in enumerate([*entries, ("dev/console", stat.S_IFCHR | 0o600, b"", (5, 1)), ("TRAILER!!!", 0, b"", (0, 0))], 1):
        fields = [inode, mode, 0, 0, 1, 0, len(data), 0, 0, *device, len(name) + 1, 0]
        for part in [b"070701" + b"".join(b"%08x" % field for field in fields) + name.encode() + b"\0", data]:
            archive += part + bytes(-len(part) % 4)
    return archive


class Guest:
    def __init__(self, directory, architecture):
        self.directory, self.architecture, self.root = directory, architecture, directory / "root"
        for folder in ["bin", "dev", "out", "proc", "sys", "tmp"]:
            (self.root / folder).mkdir(parents=True)
        shutil.copytree(cross_built(architecture), self.root / "opt/opscope", ignore=shutil.ignore_patterns("opcontrol"))
        self.compile("init.c", "../init", "-static", "-s")

    def compile(self, source, name, *flags, compiler=None):
        """Into /bin, with the C library that it needs."""
        compiler = compiler or f"{self.architecture}-linux-gnu-gcc"
        program = self.root / "bin" / name
        subprocess.run([compiler, "-O2", "-g", "-pthread", f"-ffile-prefix-map={SOURCE}=/src", PROGRAMS / source, "-o", program, *flags],
                       check=True, cwd=SOURCE)
        loader = re.search(r"interpreter: (.*)]", output_of("readelf", "-l", program))
        for path in [loader[1], "/lib/libc.so.6"] if loader else []:
            (self.root / path[1:]).parent.mkdir(exist_ok=True)
            shutil.copy(output_of(compiler, f"-print-file-name={Path(path).name}"), self.root / path[1:])

    def ram_disk_options(self, command):
        """For an e500, QEMU would put it at 64 MB, where that guest's memory ends."""
        disk, tree, start = self.directory / "initrd", self.directory / "tree", 40 << 20
        if self.architecture != "powerpc":
            return ["-initrd", disk]
        subprocess.run([*command, "-machine", f"dumpdtb={tree}"], check=True, capture_output=True, stdin=subprocess.DEVNULL)
        for name, address in [("start", start), ("end", start + disk.stat().st_size)]:
            output_of("fdtput", tree, "/chosen", f"linux,initrd-{name}", str(address))
        return ["-dtb", tree, "-device", f"loader,file={disk},addr={start},force-raw=on"]

    def run(self, emulator, console, jobs):
        """`jobs` maps a name to a line for init; so does the result, to its status and output."""
        (self.root / "jobs").write_text("".join(f"{line}\n" for line in jobs.values()))
        (self.directory / "initrd").write_bytes(cpio(self.root))
        command = [*emulator, "-nographic", "-nic", "none", "-no-reboot", "-kernel", fetched(self.architecture) / "kernel",
                   "-append", f"console={console} panic=-1 quiet loglevel=1"]
        screen = subprocess.run([*command, *self.ram_disk_options(command)], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.STDOUT, text=True, errors="replace", timeout=900).stdout.replace("\n\n", "\n")
        if "@end" not in screen:
            raise AssertionError(f"the guest did not finish:\n{screen[-4000:]}")
        for path, digits in re.findall(r"^@file /(.*)\n([^@]*)", screen, re.MULTILINE):
            (self.directory / path).parent.mkdir(parents=True, exist_ok=True)
            (self.directory / path).write_bytes(bytes.fromhex(digits))
        done = re.findall(r"@job [^\n]*\n(.*?)@status (\d+)\n", screen, re.DOTALL)
        return {name: Job(int(status), output) for name, (output, status) in zip(jobs, done, strict=True)}
