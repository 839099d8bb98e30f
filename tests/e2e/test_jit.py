"""Generated code, named from perf maps and jitdumps."""
import os
import struct
import time

from harness import NOBODY, DaemonCase

SCRIPT = """
function hotScript(n) { let sum = 0; for (let i = 0; i < n; i++) sum = (sum * 31 + i) % 1000003; return sum; }
while (process.cpuUsage().user < 1e6) hotScript(1e6);
"""
# A /tmp and PIDs of its own, as in a container. Programs are given by paths relative to the test's directory.
CONTAINER = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", 'mount --no-canonicalize --bind tmp /tmp && exec "$@"', "sh"]


class Jit(DaemonCase):
    def setUp(self):
        super().setUp()
        (self.dir / "tmp").mkdir()

    def start_jit(self):
        self.build("jit.c", "jit")
        self.jit = self.spawn(*CONTAINER, "./jit")
        pid, area = self.jit.stdout.readline().split()
        self.assertEqual(pid, "1")
        self.area = int(area, 16)
        self.map = self.dir / "tmp/perf-1.map"

    def tell(self, line):
        print(line, file=self.jit.stdin, flush=True)
        self.assertEqual(self.jit.stdout.readline(), "done\n")

    def append(self, path, content):
        with open(path, "ab") as file:
            file.write(content if isinstance(content, bytes) else content.encode())

    def names(self):
        self.jit.communicate()
        self.tool("opctl", "--stop")
        for file in (self.dir / "tmp").iterdir():
            file.unlink()
        return self.symbols("comm:jit", "lib-image:[anon]")

    def check_node(self, flag):
        self.need("node")
        self.record(*CONTAINER, "env", "--chdir=/tmp", "node", flag, "--eval", SCRIPT)
        for file in self.dir.glob("tmp/*"):
            file.unlink()
        symbols = self.symbols("lib-image:[anon]", "image:node*")
        self.assertGreater(sum(count for name, count in symbols.items() if "hotScript" in name), max(1000, 0.9 * sum(symbols.values())))

    def test_node_with_a_perf_map(self):
        self.check_node("--perf-basic-prof")

    def test_node_with_a_jitdump(self):
        self.check_node("--perf-prof")

    def test_a_perf_map_with_empty_overlapping_and_half_written_lines(self):
        self.start_jit()
        self.append(self.map, f"\n{self.area:x} 1000 overwritten\nrubbish\n{self.area + 0x2000:x} 0 empty\n{self.area + 0x2000:x} 100\n"
                              f"{self.area + 0x5000:x} 100 {'long' * 9000}\n0x{self.area:x} 0x100 with spaces; and <marks>\r\n{self.area + 0x3000:x} 100 half")
        self.start()
        for offset in [0, 0x2000, 0x3000, 0x4000, 0x5000]:
            self.tell(f"run {offset} 0.2")
            self.tool("opctl", "--status")
        self.append(self.map, f" and whole\n{self.area + 0x4000:x} 100 never finis")
        names = self.names()
        long_name = next(name for name in names if name.startswith("longlong"))
        self.assertEqual(set(names), {"with spaces; and <marks>", "half and whole", long_name, "(no symbols)"})
        self.assert_spun(names["half and whole"], 0.2)
        self.assert_spun(names["(no symbols)"], 0.4)

    def test_a_reused_address_never_gets_the_other_name(self):
        self.start()
        self.start_jit()
        self.append(self.map, f"{self.area:x} 100 first\n")
        self.tell("run 0 1")
        self.append(self.map, f"{self.area:x} 100 second\n")
        self.tell("run 0 0.3")
        names = self.names()
        self.assert_spun(names["first"], 1)
        self.assert_spun(names["second"], 0.3)
        self.assertLess(names["second"] / sum(names.values()), 0.3)

    def test_names_that_come_after_the_window_or_a_report_still_count(self):
        self.start("--window=100ms")
        self.start_jit()
        self.tell("run 0 0.4")
        self.assertEqual(list(self.symbols("comm:jit", "lib-image:[anon]")), ["(no symbols)"])
        self.append(self.map, f"{self.area:x} 100 written_at_exit\n")
        names = self.names()
        self.assertEqual(list(names), ["written_at_exit"])
        self.tool("oparchive", "-o", "with", "comm:jit")
        self.tool("oparchive", "-o", "again", "archive:with")
        self.assertEqual(self.symbols("archive:again", "lib-image:[anon]"), names)

    def test_a_map_that_is_written_anew_is_read_anew(self):
        self.start()
        self.start_jit()
        self.map.write_text(f"{self.area:x} 100 old_name\n")
        self.tell("run 0 0.6")
        self.map.write_text(f"{self.area:x} 100 new_name\n{self.area + 0x1000:x} 100 unused\n")
        self.tell("run 0 0.4")
        self.assert_spun(self.names()["new_name"], 0.4)

    def test_another_users_map_and_an_earlier_processs_map_are_ignored(self):
        for spoil in [lambda: os.chown(self.map, NOBODY, NOBODY), lambda: os.utime(self.map, (0, time.time() - 60))]:
            self.start_jit()
            self.append(self.map, f"{self.area:x} 100 forged\n")
            spoil()
            self.start()
            self.tell("run 0 0.3")
            self.assertEqual(list(self.names()), ["(no symbols)"])
        self.assertIn("/tmp/perf-PID.map", self.tool("opreport", "--why", "comm:jit").stdout)

    def test_a_jitdump_names_each_sample_by_its_time_even_if_it_is_written_last(self):
        def load(offset, name):
            body = struct.pack("=IIQQQQ", 1, 1, self.area + offset, self.area + offset, 256, 0) + name.encode() + bytes(257)
            return struct.pack("=IIQ", 0, 16 + len(body), time.monotonic_ns()) + body

        self.start()
        self.start_jit()
        dump = self.dir / "tmp/jit-1.dump"
        self.append(dump, struct.pack("=IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, 1, time.monotonic_ns(), 0) + load(0, "first"))
        self.tell("map /tmp/jit-1.dump")
        self.tell("run 0 0.2")
        held = load(0, "second")
        self.append(dump, held[:30])
        self.tell("run 0 0.6")
        held += struct.pack("=IIQIIQQQQQ", 1, 64, time.monotonic_ns(), 1, 1, 0, self.area, self.area + 0x1000, 256, 0)
        self.tell("run 0x1000 0.2")
        self.tell("run 0 0.2")
        self.append(dump, held[30:])
        names = self.names()
        for name, seconds in [("first", 0.2), ("second", 0.8), ("(no symbols)", 0.2)]:
            self.assert_spun(names[name], seconds)
