"""Writes sample files as each release of OProfile did on each kind of machine."""
import collections
import struct

Layout = collections.namedtuple("Layout", "version order fields")
# After the first seven words: speed, mtime, the callee's kernel flag, Cell's two fields, and two anonymous starts.
LAYOUTS = {
    "1.4 x86-64": Layout(0x13, "<", "4xdQI4x16x"), "1.4 powerpc": Layout(0x13, ">", "4xdQI4x16x"), "1.4 i386": Layout(0x13, "<", "dQI16x"),
    "0.9.9 x86-64": Layout(0x12, "<", "4xdQI12x16x8x"), "0.9.9 powerpc": Layout(0x12, ">", "4xdQI12x16x8x"),
    "0.9.9 i386": Layout(0x12, "<", "dQI12x16x4x"),
    "0.9.7 x86-64": Layout(0x11, "<", "4xdQI12x16x8x"), "0.9.7 ppc64": Layout(0x11, ">", "4xdQI12x16x8x"),
    "0.9.7 arm": Layout(0x11, "<", "4xdII16x16x8x"), "0.9.7 powerpc": Layout(0x11, ">", "4xdII16x16x8x"),
    "0.9.7 i386": Layout(0x11, "<", "dII12x16x4x"),
}
LEAF = "CYCLES.100000.0.all.all.all"


def header(layout, mtime=0, kernel=False, callee_kernel=False, cpu=69):
    version, order, fields = LAYOUTS[layout]
    return b"DAE\n" + struct.pack(f"{order}6I{fields}", version, cpu, 0x76, 0, 100000, kernel, 800.5, mtime, callee_kernel)


def sample_file(nodes, layout="1.4 x86-64", slots=128, **fields):
    """`nodes` is a list of keys with their counts."""
    order = LAYOUTS[layout].order
    buckets, table = [0] * slots, bytes(16)
    for number, (key, count) in enumerate(nodes, 1):
        folded = (key >> 32 ^ key) & 0xffffffff
        bucket = (folded ^ folded >> 8) % slots
        table += struct.pack(f"{order}Q2I", key, count, buckets[bucket])
        buckets[bucket] = number
    return (header(layout, **fields) + struct.pack(f"{order}2I24x", slots, len(nodes) + 1) + table.ljust(16 * slots, b"\0") +
            struct.pack(f"{order}{slots}I", *buckets))


def abi(layout):
    return f"sizeof_double 8\nsizeof_struct_opd_header {len(header(layout))}\nlittle_endian {int(LAYOUTS[layout].order == '<')}\n"


def path(app, image, callee=None, leaf=LEAF):
    def part(name):
        return name if str(name).startswith("{") else f"{{root}}{name}"

    return "/".join([part(app), "{dep}", part(image), *(["{cg}", part(callee)] if callee else []), leaf])
