"""The unwinder on registers and stacks that real big-endian PowerPC kernels sampled."""
import collections
import re
import struct
import subprocess

from harness import BUILD, ENVIRONMENT, Case

MMAP2, SAMPLE = 10, 9
IP, TID, TIME, ADDR, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, IDENTIFIER = [1 << bit for bit in [0, 1, 2, 3, 5, 6, 7, 8, 9, 16]]


class PowerPC(Case):
    def read_recording(self, path):
        """The executable mappings, and each sample of user code as unwind-samples reads it."""
        data = path.read_bytes()
        attrs, _, start, size = struct.unpack_from(">4Q", data, 24)
        (fields,), (mask,) = struct.unpack_from(">Q", data, attrs + 24), struct.unpack_from(">Q", data, attrs + 80)
        fixed = 8 * bin(fields & (IP | TID | TIME | ADDR | ID | CPU | PERIOD | STREAM_ID | IDENTIFIER)).count("1")
        maps, samples, at = [], [], start
        while at < start + size:
            kind, misc, length = struct.unpack_from(">IHH", data, at)
            if kind == MMAP2:
                maps.append((*struct.unpack_from(">3Q", data, at + 16), data[at + 72:at + length].split(b"\0")[0].decode()))
            elif kind == SAMPLE and misc & 7 == 2:
                chain = at + 8 + fixed
                registers = chain + (8 + 8 * struct.unpack_from(">Q", data, chain)[0] if fields & CALLCHAIN else 0) + 8
                stack = registers + 8 * bin(mask).count("1") + 8
                room = struct.unpack_from(">Q", data, stack - 8)[0]
                copied = struct.unpack_from(">Q", data, stack + room)[0] if room else 0
                samples.append(struct.pack("<3Q", mask, stack - 8 - registers, copied) + data[registers:stack - 8] + data[stack:stack + copied])
            at += length
        return maps, samples

    def check(self, folder, machine, tools):
        self.need(f"{tools}-nm")
        recording = self.need_shared(f"recordings/{folder}")
        maps, samples = self.read_recording(recording / "perf-dwarf.data")
        maps = [(start, start + size, offset, recording / "root" / path[1:]) for start, size, offset, path in maps if (recording / "root" / path[1:]).is_file()]
        lines = subprocess.run([BUILD / "tests/unwind-samples", machine, *[str(field) for found in maps for field in found]],
                               input=b"".join(samples), stdout=subprocess.PIPE, env=ENVIRONMENT, check=True).stdout.decode().splitlines()
        names = {}
        for start, end, offset, file in maps:
            if "demo" in file.name:
                to_offset = self.file_offset(file)
                listing = self.run_command(f"{tools}-nm", "--synthetic", "-n", file).stdout
                table = [(int(address, 16), name.lstrip(".")) for address, name in re.findall(r"^(\w+) [Tt] (.*)$", listing, re.MULTILINE)]
                for (address, name), (after, _) in zip(table, table[1:] + [(table[-1][0] + 64, "")]):
                    names.update({start - offset + to_offset(address) + i: name for i in range(min(after - address, 4096))})

        paths = collections.Counter()
        for *addresses, end in map(str.split, lines):
            path = [names[int(address, 16)] for address in reversed(addresses) if int(address, 16) in names]
            if path and path[-1].startswith("leaf"):
                paths[";".join(path[path.index("main"):] if "main" in path else path), end] += 1
        self.assertEqual(set(paths), {("main;outer_a;middle;leaf_a", "root"), ("main;outer_b;leaf_b", "root")})
        self.assertGreater(sum(paths.values()), 0.9 * len(samples))

    def test_e500(self):
        self.check("e500", "ppc", "powerpc-linux-gnu")

    def test_ppc64(self):
        self.check("ppc64", "ppc64", "powerpc64-linux-gnu")
