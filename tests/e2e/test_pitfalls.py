"""Where other profilers have gone wrong, as far as the tests of each feature do not cover it."""
import gzip
import os
import re
import resource
import secrets
import signal
import sys
import tarfile
from pathlib import Path

import containers
from harness import SOURCE, TOOLS, Case, DaemonCase

sys.path.append(str(SOURCE / "tests/fuzz"))
import seeds  # noqa: E402


def limited(kind, soft, hard):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (soft, hard))}


class Collecting(DaemonCase):
    def test_a_low_soft_limit_on_descriptors_is_raised_and_a_hard_one_is_named(self):
        events = [f"--event={name}" for name in ["cpu-clock", "task-clock", "page-faults", "minor-faults", "major-faults", "context-switches",
                                                 "cpu-migrations", "alignment-faults", "emulation-faults"]]
        with self.recording(*events, **limited(resource.RLIMIT_NOFILE, 20, resource.getrlimit(resource.RLIMIT_NOFILE)[1])):
            pass
        self.refused("opctl", "--start", "--config=/dev/null", *events, saying="too many open files.*ulimit -n",
                     **limited(resource.RLIMIT_NOFILE, 20, 20))
        self.tool("opctl", "--status", status=3)

    def test_rings_shrink_to_the_memory_that_may_be_locked(self):
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) not in [0, 1, 2]:
            self.skipTest("this machine lets an ordinary user lock any memory, or sample nothing")
        program = self.named("a", "alpha")
        self.as_nobody("opscoped")
        operf, as_nobody = self.as_nobody("operf")
        self.session.mkdir()
        os.chown(self.session, as_nobody["user"], as_nobody["group"])
        done = self.tool(operf, "--callgraph", program, "0.3", env={"OPROFILE_EVENTS_DIR": ""}, **as_nobody, **limited(resource.RLIMIT_MEMLOCK, 0, 0))
        self.assertRegex(done.stderr, "of each stack is copied|frame pointers only")
        self.assertGreater(self.symbols()["alpha"], 0)

    def test_a_stranger_under_the_dead_daemons_pid_is_left_alone(self):
        own_pids = ["unshare", "--pid", "--fork", "--mount-proc", "bash", "-ec"]
        opctl = [TOOLS["opctl"], f"--session-dir={self.session}", "--config=/dev/null"]
        # The end of a PID namespace kills all in it, and the next one counts from 1 again.
        status = self.run_command(*own_pids, '"$@" --start; "$@" --status', "bash", *opctl).stdout
        dead = int(re.search(r"pid (\d+)", status)[1])
        script = f"""until [ "${{!:-0}}" -ge {dead + 3} ]; do sleep 600 & done
                     strangers=$(jobs -rp)
                     "$@" --status || echo "status $?"
                     "$@" --stop; "$@" --start; "$@" --stop
                     [ "$(jobs -rp)" = "$strangers" ]; cat /proc/{dead}/comm"""
        self.assertRegex(self.run_command(*own_pids, script, "bash", *opctl).stdout, r"(?s)not running.*status 3\nsleep\n$")

    def test_a_mapped_file_that_is_broken_or_has_shrunk_is_skipped_with_its_reason(self):
        self.need_x86()
        mapper, program = self.build("mapper.c", "mapper"), self.named("a", "alpha")
        contents = {"text": b"no program", "broken": b"\x7fELF\2\1\1" + bytes(33) + b"\xff" * 24, "shrunk": program.read_bytes()}
        with self.recording():
            for name, content in contents.items():
                (self.dir / name).write_bytes(content)
            self.run_command(mapper, "text", "0.1")
            self.run_command(mapper, "broken", "0.1")
            worker = self.daemon_pids()[1]
            os.kill(worker, signal.SIGSTOP)
            try:
                self.run_command(mapper, "shrunk", "0.1")
                os.truncate(self.dir / "shrunk", 100)
            finally:
                os.kill(worker, signal.SIGCONT)
            self.run_command(program, "0.1")
        self.assert_spun(self.symbols(program)["alpha"], 0.1)
        rows = self.count_by(lambda row: (row["image"], row["symbol"]), "-l", mapper)
        why = self.tool("opreport", "--why", mapper).stdout
        for name, reason in [("text", "not an ELF file"), ("broken", "broken ELF"), ("shrunk", "changed")]:
            self.assert_spun(rows[str(self.dir / name), "(no symbols)"], 0.1)
            self.assertRegex(why, rf"{self.dir / name}.*\n.*({reason})")

    def test_a_program_whose_path_is_a_fifo_by_now_keeps_its_names(self):
        program = self.named("a", "alpha")
        process = self.spawn_waiting(program, "0.1", "wait")
        program.unlink()
        os.mkfifo(program)
        self.record_while(process)
        self.assert_spun(self.symbols(program)["alpha"], 0.1)

    def test_shell_punctuation_in_a_saved_setting_is_text(self):
        name = "a;touch b $(touch c)`touch d`\"|' #e"
        program = self.named(name, "alpha")
        self.tool("opctl", f"--image={name}")
        self.record(program, "0.1")
        self.assertEqual({row["app"] for row in self.report("-l")["rows"]}, {str(program)})
        self.assertEqual({path.name for path in self.dir.iterdir()}, {name, "session"})

    def test_odd_paths_are_recorded_as_they_are_before_and_after_the_start(self):
        names = ["a (deleted)", "new\nline", "=1+1 <script>;\x1b[2J\udcff"]
        shown = ["a (deleted)", r"new\x0aline", r"=1+1 <script>;\x1b[2J\xff"]
        programs = [self.named(f"odd{i}", f"spin{i}").rename(self.dir / name) for i, name in enumerate(names)]
        older = [self.spawn_waiting(program, "0.05", "wait") for program in programs]
        with self.recording():
            for program, process in zip(programs, older):
                self.finish(process)
                self.run_command(program, "0.05")
        for i, program in enumerate(programs):
            rows = self.report("-l", "-i", f"spin{i}")["rows"]
            self.assertEqual(len(rows), 1, rows)
            self.assertEqual((rows[0]["app"], rows[0]["image"]), (f"{self.dir}/{shown[i]}",) * 2)
            self.assert_spun(rows[0]["samples"][0], 0.1)


class Secrets(DaemonCase):
    def stored_bytes(self, directory):
        for path in filter(Path.is_file, directory.rglob("*")):
            content = path.read_bytes()
            yield content
            if content.startswith(b"OPSCOPE\0"):
                yield from (section for _, _, section in containers.sections(content))

    def check_sampler(self, sampler):
        self.need("zstd")
        program, secret = self.build("secret.c", "secret"), secrets.token_hex(16)
        done = self.tool("operf", f"--sampler={sampler}", "--callgraph=dwarf", "--keep-images=full", program, "0.2", input=secret)
        self.assertEqual(done.stdout, secret)
        # The unwinder got past main, whose frame has the secret.
        self.assertRegex(self.tool("opreport", "--format=folded").stdout, ";_start;.*;main;beside_secret ")
        self.tool("oparchive", "-o", "archive.tar.gz")
        with tarfile.open(self.dir / "archive.tar.gz") as archive:
            archive.extractall(self.dir / "archive")
        for directory in [self.session, self.dir / "archive"]:
            everything = b"".join(self.stored_bytes(directory))
            self.assertTrue(b"beside_secret" in everything)
            for word in re.findall("." * 8, secret):
                as_number = seeds.varint(int.from_bytes(word.encode(), sys.byteorder))
                self.assertFalse(word.encode() in everything or as_number[1:] in everything, directory)

    def test_perf_leaves_no_secret_in_the_session_or_an_archive(self):
        self.check_sampler("perf")

    def test_ptrace_leaves_no_secret_in_the_session_or_an_archive(self):
        self.check_sampler("ptrace")

    def test_what_parses_binaries_has_no_capability_with_either_sampler(self):
        process = self.spawn_waiting(self.named("a", "alpha"), "0", "wait")
        for sampler in ["perf", "ptrace"]:
            with self.recording(f"--sampler={sampler}", f"--pid={process.pid}", "--callgraph"):
                family = [self.daemon_pids()[0]]
                for pid in family:
                    family += [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/stat") if self.parent_of(path) == pid]
                # The one that parses is the one with the keeper's thread.
                threads = [list(Path(f"/proc/{pid}/task").iterdir()) for pid in family]
                parser, = [own for own in threads if len(own) > 1]
                for thread in parser:
                    self.assertEqual(set(re.findall(r"Cap\w+:\t(\w+)", (thread / "status").read_text())), {"0" * 16})


class Reporting(Case):
    def test_losses_and_throttling_show_in_every_report(self):
        (self.dir / "perf.data").write_bytes(next(seeds.perf_data()))
        self.tool("opimport", "perf.data")
        for arguments in ["", "-l", "-c", *(f"--format={name}" for name in ["json", "csv", "folded", "pprof", "svg", "html"])]:
            with self.subTest(arguments):
                done = self.tool("opreport", *arguments.split(), "-o", "report")
                content = (self.dir / "report").read_bytes()
                shown = done.stderr + (gzip.decompress(content) if "pprof" in arguments else content).decode(errors="replace")
                self.assertTrue(re.search(r'3 buffer overflow|"buffer overflow": ?3', shown), shown[:2000])
                self.assertTrue("throttled" in shown, shown[:2000])
