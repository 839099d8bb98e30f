"""--locks and --off-cpu, on a program that times itself and on one from Debian."""
import csv
import io
import os
import socket
import threading
import time
from pathlib import Path

from browser import Browser
from harness import DaemonCase
from test_probes import ProbeCase
from waits import WaitChecks, truth_in


class Locks(ProbeCase):
    def test_waits_and_holds_are_the_programs_own_in_every_report(self):
        program = self.build("waits.c", "waits")
        output = self.operf("--locks", "--callgraph", "--window=200ms", program, "locks").stdout
        truth, rows = self.assert_locks(output)
        self.assertEqual(next(iter(rows)), "busy_lock")

        on_heap, = [row for name, row in rows.items() if name.startswith("0x")]
        self.assertEqual([on_heap[key] for key in ["attempted", "failed", "acquired", "contended", "image"]], [21, truth["failed"][0], 1, 0, None])
        reader, writer = sorted(rows["table_lock"]["sites"], key=lambda site: site["contended"])
        self.assertEqual((rows["table_lock"]["kind"], reader["contended"], writer["contended"], writer["symbol"]), ("rwlock", 0, 1, "write_table"))
        self.assert_time(reader["hold_ns"], truth["read_hold"][1])
        self.assert_time(writer["wait_ns"], truth["write_wait"][1])
        # The wait for the condition takes a second, which is neither a hold nor a wait for its mutex.
        queue = rows["queue+0x40"]
        self.assertEqual((queue["acquired"], queue["released"], queue["contended"]), (2, 2, 0))
        self.assertLess(queue["hold_ns"] + queue["wait_ns"], 0.5e9)

        self.assertRegex(self.tool("opreport", "--locks").stdout, r"\n +60 +0 +60 +\d+ +60 .*s  busy_lock \(mutex in waits, pid \d+\)\n.* from contend \(waits.c:")
        sheet = list(csv.DictReader(io.StringIO(self.tool("opreport", "--locks", "--format=csv", "-i", "busy_lock").stdout)))
        self.assertEqual([row["row"] for row in sheet], ["lock", "site", "thread", "thread", "thread"])
        self.assertEqual(sum(int(row["wait_ns"]) for row in sheet), 3 * rows["busy_lock"]["wait_ns"])
        self.assertEqual(list(self.rows("--locks", "name", "-t", "10")), ["busy_lock", "table_lock"])
        self.assertRegex(self.tool("opreport", "--format=folded", "event:lock-wait").stdout, r"start_thread;contend \d{5,}\n")

        self.tool("opreport", "-o", "page.html")
        self.tool("oparchive", "--names-only", "-o", "locks.tar.zst")
        program.unlink()
        self.assertEqual(self.rows("--locks", "name", "archive:locks.tar.zst"), rows)
        self.assertIn("busy_lock", self.rows("--locks", "name"))
        self.need("chromium", "chromedriver")
        browser = Browser()
        self.addCleanup(browser.close)
        browser.open(self.dir / "page.html")
        self.assertEqual(browser.texts("#timed tbody tr:first-child td")[1:4], ["60", "0", "60"])
        self.assertIn("busy_lock", browser.texts("#timed tbody td")[0])
        self.assertEqual(browser.complaints(), [])

    def test_a_thread_that_never_gets_its_lock_has_its_wait(self):
        program = self.build("waits.c", "waits", "-static")
        truth = truth_in(self.operf("--locks", program, "stuck").stdout)
        row = self.rows("--locks", "name")["busy_lock"]
        self.assertEqual([row[key] for key in ["attempted", "failed", "acquired", "contended"]], [2, 0, 1, 1])
        self.assert_time(row["wait_ns"], truth["wait"][1])

        self.tool("opctl", "--reset")
        process = self.held_back(program, "stuck", "2000")
        with self.recording("--locks", f"--pid={process.pid}"):
            print(file=process.stdin, flush=True)
            self.wait_until(lambda: any("futex" in path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/wchan")), "the wait")
            time.sleep(0.2)
        self.assertGreater(self.rows("--locks", "name")["busy_lock"]["wait_ns"], 0.2e9)

    def test_a_site_behind_an_inlined_wrapper_has_its_own_line(self):
        (self.dir / "guard.cc").write_text("#include <mutex>\nstd::mutex door;\nint main()\n{\n\tstd::lock_guard<std::mutex> guard(door);\n}\n")
        self.run_command("g++", "-O2", "-g", "-static", "-pthread", "guard.cc", "-o", "guard")
        self.operf("--locks", "./guard")
        site, = self.rows("--locks", "name")["door"]["sites"]
        self.assertEqual((site["symbol"], Path(site["file"]).name, site["line"]), ("main", "guard.cc", 5))

    def test_a_static_program_needs_its_symbols(self):
        program = self.build("waits.c", "waits", "-static")
        self.assert_locks(self.operf("--locks", program, "locks").stdout)
        self.assertEqual(self.report("--locks")["probes"]["hits_outside"], 0)
        self.run_command("strip", program)
        self.assertIn("it is static, and has no symbol", self.operf("--locks", program).stderr)

    def test_the_c_library_is_the_one_that_the_process_has_mapped(self):
        library = self.run_command("gcc", "-print-file-name=libc.so.6").stdout.strip()
        self.run_command("cp", library, self.dir)
        process = self.held_back(self.build("waits.c", "waits", f"-Wl,-rpath,{self.dir}"), "locks", "20")
        (self.dir / "libc.so.6").unlink()
        self.assert_locks(self.record_while(process, "--locks", f"--pid={process.pid}"))

    def test_the_contended_lock_of_memcached(self):
        self.need("memcached")
        path = self.dir / "socket"
        server = self.spawn("memcached", "--user=root", "--threads=4", f"--unix-socket={path}", "--extended=no_lru_maintainer,no_lru_crawler")
        self.wait_until(path.exists, "memcached")

        def client(key):
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(str(path))
                replies = connection.makefile("rb")
                for _ in range(30):
                    connection.sendall(b"incr %s 1\r\n" % key * 20)
                    self.assertEqual(len([int(replies.readline()) for _ in range(20)]), 20)
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(path))
            connection.sendall(b"set hot 0 0 10\r\n1000000000\r\n")
            self.assertEqual(connection.recv(99), b"STORED\r\n")
        with self.recording("--locks", f"--pid={server.pid}"):
            clients = [threading.Thread(target=client, args=[b"hot"]) for _ in range(4)]
            for step in [threading.Thread.start, threading.Thread.join]:
                for thread in clients:
                    step(thread)
        # Each of the 2400 commands takes the lock of the one key's bucket.
        worst = max(self.report("--locks")["rows"], key=lambda row: row["contended"])
        self.assertEqual((worst["acquired"], [thread["acquired"] for thread in worst["threads"]]), (2400, [600] * 4))
        self.assertGreater(worst["contended"], 0)


class OffCpu(WaitChecks, DaemonCase):
    def assert_blocked(self, output, program):
        truth, times = truth_in(output), self.blocked_in(program)
        for name in ["asleep", "reading"]:
            self.assert_time(times[name], truth[name][1])

    def test_blocked_time_is_the_programs_own(self):
        program = self.build("waits.c", "waits")
        for record in [lambda: self.tool("operf", "--off-cpu", program, "blocked"),
                       lambda: self.tool("opctl", "--reset") and self.record(program, "blocked", settings=["--off-cpu", "--window=100ms"])]:
            self.assert_blocked(record().stdout, program)
        self.assertEqual(self.report("-l", "event:off-cpu", program)["events"][0]["name"], "off-cpu")
        for format in ["svg", "pprof", "html"]:
            self.tool("opreport", f"--format={format}", "-o", "out", "event:off-cpu", program)
            self.assertGreater(os.path.getsize(self.dir / "out"), 300)

    def test_a_collector_that_is_held_up_counts_no_time_twice(self):
        if int(os.uname().release.split(".")[0]) < 6:
            self.skipTest("before Linux 6.0 the collector makes no read that could be held up")
        program = self.build("waits.c", "waits")
        done = self.tool("operf", "--off-cpu", "--window=100ms", program, "blocked", "50", env=self.preloading("slow_reads"))
        self.assertIn("held up", (self.session / "opscope/log").read_text())
        self.assert_blocked(done.stdout, program)

    def test_waiting_for_a_cpu_is_not_blocking(self):
        program = self.named("busy", "spin")
        self.tool("operf", "--off-cpu", "taskset", "-c", str(min(os.sched_getaffinity(0))), "sh", "-c", f"{program} 0.3 & {program} 0.3; wait")
        times = self.blocked_in()
        self.assertGreater(times["dash"], 0.5e9)
        self.assertLess(times["spin"], 0.03e9)
