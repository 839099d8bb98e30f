"""Small valid inputs. Each fuzz target has a function of its name here, which yields them."""
import struct
import subprocess
from pathlib import Path

import containers
import oprofile

TESTS = Path(__file__).resolve().parents[1]
KALLSYMS = (b"ffffffff81000000 T _text\nffffffff81000100 t do_idle\nffffffff81000100 W alias\nffffffff81000200 T .vfs_read\n"
            b"ffffffff81000300 D data\nffffffff81001000 T _etext\nffffffffc0000000 t probe\t[module]\n")
# IP, TID, TIME, CALLCHAIN, ID, CPU, PERIOD, REGS_USER, STACK_USER; and x86's bp, sp and ip.
SAMPLE_FIELDS, REGISTERS = 0x31e7, 0x1c0


def prepare(directory):
    """Makes the files that targets expect in their directory."""
    (directory / "root").mkdir()
    (directory / "kallsyms").write_bytes(KALLSYMS)
    (directory / "root/program").write_bytes(next(elf()))
    for table in ["table", "other"]:
        (directory / "events/fuzz" / table).mkdir(parents=True)
    for family in ["generic", "ppc"]:
        (directory / "events" / family).symlink_to(TESTS.parent / "events" / family)


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def plain(sections):
    return b"".join(varint(kind) + varint(key) + varint(len(content)) + content for kind, key, content in sections)


def stored(pattern):
    return [path.read_bytes() for path in sorted(TESTS.glob(f"sessions/*/session/opscope/{pattern}"))]


def container():
    for sections, table in map(containers.split, stored("samples/*/*.win")):
        yield varint(len(table)) + table + sections


def window():
    def field(tag, content):
        return varint(tag << 1 | 1) + varint(len(content)) + content

    def numbers(**tags):
        return b"".join(varint(int(tag[1:]) << 1) + varint(value) for tag, value in tags.items())

    for content in stored("samples/*/*.win"):
        yield plain(containers.sections(content))
    # The least that has a head, a ticket and its late name, a mapping, a stack and an arc.
    manifest = (field(1, bytes(16)) + field(9, b"app") + field(9, b"\x011") + field(10, field(1, b"e") + numbers(t10=3) + field(11, b"\0\1x\0")) +
                field(11, numbers(t1=1, t2=1, t7=2)) + field(12, field(1, numbers(t1=1) + field(2, b"/a")) + field(2, bytes([0, 2, 3, 1]))) +
                field(13, bytes([0, 0, 1, 2, 3, 4])) + field(14, bytes([1, 4, 4, 0])))
    head = field(1, bytes(16)) + numbers(t2=1, t4=5, t5=6, t9=60) + field(10, bytes(range(16))) + field(11, b"abcd")
    yield plain([(1, 0, manifest), (2, 0, bytes([4, 4, 1, 2, 0, 0])), (6, 0, bytes([2, 0, 1, 0, 0, 9, 4, 0, 2, 1, 0, 2, 1, 1])), (7, 0, head),
                 (9, 0, bytes([1, 0, 2, 1, 1]))])


def kept_image():
    yield varint(4096) + plain([(3, 0, b"\x7fELF"), (3, 4090, b"at end")])


def names():
    yield plain([(4, 0, b"\x10\x04\x08first\0\x08\x02second\0"), (5, 0, b"\x04\x07inlined\0a.h\0\x00\x09\0a.c\0")])


def event_table():
    yield (b"match:midr=41?fd99?\ncounters:0-5\ninclude:fuzz/other B\n# note\nevent:0xc0 counters:cpuid,7 um:kinds,more minimum:500 name:A : Text\n"
           b"pmu:arc_pct name:C filter:1\n\0name:kinds type:bitmask default:0x3\n\t0x1 Reads\n\t0x2 extra:inv,cmask=2 writes Writes\n"
           b"name:more type:bitmask default:one\n\t0x4 extra: one\n\0event:1 ext:software name:B : b\nevent:2 name:D : d\n")


def event_spec():
    yield from [b"cycles,cpu-clock:100000::0:1", b"CPU_CLK:5000:0:1:1,COMPLETED_INSNS", b"r1e,0x2f:1000", b"software/config=2/"]


def settings():
    yield (b"\xef\xbb\xbf# note\r\nfrequency = 97\nEVENT: cpu-clock,page-faults:1\n--callgraph\nseparate thread,cpu # why\ncpu = 0,2-3\n"
           b"image = \"/bin/a\\,b,lib*\"\nidle\nwindow = 0.5m\nkeep_images = 'full'\nmax-memory = 64M\nno-vmlinux\n"
           b"max-size = 1G\nmax-age = 30d\nresolution = 2m:2d,10m:14d\ncgroup = /system.slice/*\n")


def profile_spec():
    yield b"session:a,b\nevent:cycles\ncount:1000\nunit-mask:0\ntid:1,5-9\ncpu:all\ncomm:s*\nimage:/bin/*\nimage-exclude:a\\,b\nlib-image:libc*"
    yield b"since:2026-03-01T02:10\nuntil:15m\ncgroup:nginx*\nhost:web?"
    yield b"sh\n{\narchive:old\n}\n{\nsession:new\n}"


def perf_map():
    yield b"7f0000001000 40 LazyCompile:*work a.js:1\n0x2000 0x10 other\r\n3000 0 empty\n"


def jitdump():
    for order in "<>":
        load = struct.pack(f"{order}2I4Q", 1, 1, 0x1000, 0x1000, 4, 1) + b"work\0code"
        move = struct.pack(f"{order}2I5Q", 1, 1, 0x2000, 0x1000, 0x2000, 4, 1)
        yield struct.pack(f"{order}6I2Q", 0x4a695444, 1, 40, 62, 0, 1, 5, 0) + b"".join(
            struct.pack(f"{order}2IQ", kind, 16 + len(body), 9) + body for kind, body in [(0, load), (1, move), (3, b"")])


def procfs():
    yield (b"00400000-00401000 r-xp 00001000 fe:01 123   /a\\012b (deleted)\n7fff0000-7fff2000 rw-p 00000000 00:00 0 \n"
           b"Uid:\t0\t0\t0\t5\n1 (a) b) S" + b" 1" * 22)


def cgroup():
    yield b"/system.slice/a\\x2db.service\nother\n/sys/fs/cgroup/system.slice"
    yield b"/kubepods.slice/kubepods-pod12345678_1234_1234_1234_123456789012.slice/cri-containerd-" + b"ab" * 32 + b".scope\n" + b"ab" * 6


def kallsyms():
    yield KALLSYMS


def records(order):
    def record(kind, misc, body, has_trailer=True):
        body += struct.pack(f"{order}2I2Q2I", 5, 5, 10 + kind, 7, 0, 0) if has_trailer else b""
        return struct.pack(f"{order}I2H", kind, misc, 8 + len(body)) + body

    def sample(mode, address):
        chain = [2**64 - 128, 0xffffffff81000210, 2**64 - 512, 0x400130]
        return record(9, mode, struct.pack(f"{order}Q2I2Q2I", address, 5, 5, 100, 7, 0, 0) +
                      struct.pack(f"{order}16Q", 1000, len(chain), *chain, 2, 0x7010, 0x7000, 0x400130, 32, 0x400140, 0, 0x7020, 0x400150, 32), False)

    return [record(3, 0x2000, struct.pack(f"{order}2I8s", 5, 5, b"name")),
            record(1, 1, struct.pack(f"{order}2I3Q24s", 2**32 - 1, 0, 0xffffffff81000000, 4096, 0xffffffff81000000, b"[kernel.kallsyms]_text")),
            record(10, 2, struct.pack(f"{order}2I3Q2I2Q2I16s", 5, 5, 0x400000, 4096, 0, 8, 1, 99, 0, 5, 2, b"/program")),
            record(7, 0, struct.pack(f"{order}4IQ", 6, 5, 6, 5, 20)), sample(2, 0x400130), sample(1, 0xffffffff81000210),
            record(2, 0, struct.pack(f"{order}2Q", 7, 3)), record(5, 0, struct.pack(f"{order}3Q", 30, 7, 7)),
            record(4, 0, struct.pack(f"{order}4IQ", 6, 5, 6, 5, 200))]


def perf_record():
    for order in "<>":
        for record in records(order):
            yield struct.pack("<B3Q", 2 + (order == ">"), SAMPLE_FIELDS, REGISTERS, 0) + record


def perf_data():
    for order, machine in [("<", b"x86_64"), (">", b"ppc64")]:
        def text(value):
            return struct.pack(f"{order}I16s", 16, value)

        flags = sum(1 << (bit if order == "<" else 63 - bit) for bit in [18, 24])
        attrs = b"".join(struct.pack(f"{order}2I5Q32xQ8x2Q", 1, 96, config, 1000, SAMPLE_FIELDS, 0, flags, REGISTERS, 104 + 8 * i, 8)
                         for i, config in enumerate([0, 9]))
        data = b"".join(records(order))
        features = {2: struct.pack(f"{order}I2HI24s16s", 0, 2, 52, 0, b"an identity", b"/other"), 3: text(b"host"), 4: text(b"6.1"),
                    6: text(machine), 12: struct.pack(f"{order}2I", 2, 0) + 2 * (bytes(4) + text(b"cpu-clock:u")), 29: bytes(24)}
        at, table = 120 + len(attrs) + len(data) + 16 * len(features), b""
        for content in features.values():
            table += struct.pack(f"{order}2Q", at, len(content))
            at += len(content)
        yield (struct.pack(f"{order}15Q", int.from_bytes(b"PERFILE2", "little"), 104, 112, 120, len(attrs), 120 + len(attrs), len(data), 0, 0,
                           sum(1 << feature for feature in features), 0, 0, 0, 7, 8) + attrs + data + table + b"".join(features.values()))


def elf():
    source = b"int leaf(volatile int *p) { return *p; } int work(int n) { int a[n]; return n ? leaf(a) + work(n - 1) : 0; } void _start(void) { work(3); }"
    for target, flags in [("x86_64", "-O1"), ("i386", "-fno-asynchronous-unwind-tables -gline-tables-only"), ("aarch64", "-O0"),
                          ("powerpc64le", "-fno-asynchronous-unwind-tables"), ("powerpc", "-O0")]:
        yield subprocess.run(["clang", f"--target={target}-linux-gnu", *flags.split(), "-fno-inline", "-nostdlib", "-static", "-fuse-ld=lld",
                              "-Wl,-N,--build-id,--eh-frame-hdr,--image-base=0x400000", "-xc", "-", "-o", "-"], input=source,
                             stdout=subprocess.PIPE, check=True).stdout


def probes():
    programs = list(elf())
    yield from [programs[0], *programs[2:]]  # not i386's


def arc_walk():
    # push_s blink; sub_s sp,sp,8; add_s sp,sp,8; pop_s blink; j_s [blink]. Then enter_s and leave_s.
    for code in ["f1c0 a2c1 a2c0 d1c0 e07e", "e2c2 c2c6"]:
        yield bytes([0, 2]) + bytes.fromhex(code)


def oprofile_file():
    for layout in oprofile.LAYOUTS:
        yield oprofile.abi(layout).encode() + b"\0" + oprofile.sample_file([(5, 1), (1 << 40, 2)], layout, slots=4, mtime=1400000000)


def oprofile_session():
    def samples(*parts, leaf=oprofile.LEAF, **fields):
        return f"/s/c/{oprofile.path('/app', *parts, leaf=leaf)}", oprofile.sample_file([(0x130 << 32 | 0x140, 1), (0x130, 2)], slots=4, **fields)

    program = next(elf())
    for files in [[samples("/app", mtime=5), samples("/app", "/app"), samples("/lib", leaf="TIMER.0.1.7.8.1", layout="0.9.7 powerpc"), ("/app", program)],
                  [samples("{anon:anon}/7.0x400000.0x40ffff"), ("/s/c/{root}/app/{dep}/{anon:anon}/7.jo", program)],
                  [samples("/proc/kallsyms", kernel=True), samples("{kern}/no-vmlinux", kernel=True), ("/proc/kallsyms", KALLSYMS),
                   ("/s/c/stats/lost_kernel", b"5"), ("/s/c/stats/throttled/CYCLES", b"")],
                  [samples("{kern}/a_b", kernel=True, cpu=28), samples("/app", "/vmlinux", callee_kernel=True), ("/m/a-b.ko", program), ("/vmlinux", program)]]:
        yield b"".join(path.encode() + b"\0" + varint(len(content)) + content for path, content in files)


def oprofile_symbols():
    yield KALLSYMS
    yield from elf()
