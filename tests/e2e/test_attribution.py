"""Each sample goes to the image, process and address that it was taken in."""
import os
import re
import shutil
import signal
import time
from pathlib import Path

from harness import SOURCE, DaemonCase


class Linking(DaemonCase):
    def test_every_linker_and_layout_gives_the_name_and_the_link_time_address(self):
        self.need("ld.gold", "ld.lld", "mold")
        layouts = {"pie": ["-pie"], "fixed": ["-no-pie"], "static": ["-static"], "shared": ["-shared", "-fPIC", "-DLIBRARY"]}
        builds = {f"{linker}-{layout}": [f"-fuse-ld={linker}", *flags] for linker in ["bfd", "gold", "lld", "mold"]
                  for layout, flags in layouts.items()}
        builds.update({"static-pie": ["-static-pie"], "one-page": ["-Wl,-z,noseparate-code"], "far": ["-no-pie", "-Wl,-Ttext=0x7654320"],
                       "huge-pages": ["-Wl,-z,max-page-size=0x200000"], "no-id": ["-Wl,--build-id=none"]})
        binaries = {name: self.named(name, "alpha", *flags) for name, flags in builds.items()}
        loader = self.build("loader.c", "loader")
        with self.recording():
            for name, binary in binaries.items():
                self.run_command(*([loader, "0.06", binary] if "shared" in name else [binary, "0.06"]))
        rows = self.report("-d", "-i", "alpha")["rows"]
        self.assertEqual({Path(row["image"]).name for row in rows}, set(binaries))
        for row in rows:
            listing = self.run_command("objdump", "--disassemble=alpha", row["image"]).stdout
            self.assertEqual(int(row["vma"], 16), self.functions(row["image"])["alpha"][0])
            self.assertLessEqual({detail["vma"][2:] for detail in row["details"]}, set(re.findall(r"^ *(\w+):\t", listing, re.MULTILINE)))
            self.assertGreater(row["samples"][0], 0.8 * sum(self.symbols(f"lib-image:{row['image']}").values()))

    def test_a_hidden_function_of_a_stripped_library_is_its_own_row(self):
        library = self.library("lib.so", "hidden", '-DVISIBILITY="hidden"', "-fno-toplevel-reorder")
        functions = self.functions(library)
        self.assertLess(functions["exported_neighbour"][0], functions["hidden"][0])
        self.run_command("strip", library)
        self.record(self.build("loader.c", "loader"), "0.3", library)
        symbols = self.symbols("lib-image:lib.so")
        self.assertNotIn("exported_neighbour", symbols)
        self.assert_spun(symbols[f"sub_{functions['hidden'][0]:x}"], 0.3)

    def test_a_label_without_a_size_names_its_code_in_a_32_bit_process(self):
        self.need_x86()
        for bits in ["-m32", "-m64"]:
            program = self.build("labels.S", f"labels{bits}", bits, "-nostdlib", "-static", "-Wa,-L", "-Wl,--discard-none")
            self.assertIn(".Lagain", self.run_command("readelf", "-sW", program).stdout)
            self.record(program)
            symbols = self.symbols("-x", program)
            self.assertGreater(symbols["bare_label"], max(100, 0.98 * sum(symbols.values())))

    def test_libraries_and_then_generated_code_at_one_address_stay_apart(self):
        first, second = self.library("libfirst.so", "in_first"), self.library("libsecond.so", "in_second")
        addresses = self.record(self.build("loader.c", "loader"), "0.25", first, second, first, "anonymous").stdout.split()
        self.assertEqual(len(set(addresses)), 1)
        counts = self.count_by(lambda row: (Path(row["image"]).name, row["symbol"]), "-l", "loader")
        self.assert_spun(counts["libfirst.so", "in_first"], 0.5)
        self.assert_spun(counts["libsecond.so", "in_second"], 0.25)
        self.assert_spun(counts["[anon]", "(no symbols)"], 0.25)

    def test_text_copied_onto_anonymous_pages_is_still_the_programs(self):
        program = self.build("copied_text.c", "copied")
        for when in ["before", "after"]:
            with self.subTest(when):
                self.tool("opctl", "--reset")
                process = self.spawn_waiting(program, when)
                self.record_while(process)
                counts = self.count_by(lambda row: (row["image"], row["symbol"]), "-l", program)
                self.assert_spun(counts[str(program), "moved_text"], 0.4)
                self.assert_spun(counts["[anon]", "(no symbols)"], 0.2)


class Processes(DaemonCase):
    def unattributed(self, *arguments):
        rows = self.report("-l", *arguments)["rows"]
        lacking = [row for row in rows if row["image"].startswith("[unknown") or row["app"] == "[unknown]" or
                   (row["image"].startswith("/") and not row["image_id"])]
        return sum(row["samples"][0] for row in lacking) / sum(row["samples"][0] for row in rows)

    def test_thousands_of_short_children_of_an_older_parent_are_attributed(self):
        child = self.named("child", "in_child", "-no-pie", "-DROUNDS=5000UL")
        parent = self.spawn_waiting(self.build("lives.c", "lives", "-no-pie"), "storm", "2000", child, "0.003")
        self.record_while(parent)
        self.assertLess(self.unattributed("comm:lives,child"), 0.01)
        self.assert_spun(self.symbols(child)["in_child"], 6)
        # Both lie at the same addresses, so a sample applied out of order would land here.
        self.assertNotIn("survivor", self.symbols("comm:lives,child"))

    def test_this_projects_own_build_is_attributed(self):
        self.run_command(SOURCE / "configure", "--disable-reports", "CFLAGS=-O0")
        self.record("make", "-j2", settings=["--frequency=997"])
        self.assertGreater(sum(self.symbols("cc1").values()), 1000)
        self.assertLess(self.unattributed(), 0.005)

    def test_dropped_mapping_records_cost_names_but_give_no_wrong_one(self):
        first, second = self.library("libfirst.so", "in_first"), self.library("libsecond.so", "in_second")
        loader, late = self.build("loader.c", "loader"), self.named("late", "in_late")
        self.start("--buffer-size=64K", "--frequency=200")
        worker = self.daemon_pids()[1]
        os.kill(worker, signal.SIGSTOP)
        try:
            self.run_command("taskset", "-c", str(min(os.sched_getaffinity(0))), "sh", "-c", '"$0" 0 $1 & "$0" 0 $1; wait', loader,
                             " ".join([str(first)] * 1500))
            survivor = self.spawn_waiting("taskset", "-c", str(min(os.sched_getaffinity(0))), late, "1", "wait")
            self.run_command("taskset", "-c", str(min(os.sched_getaffinity(0))), loader, "0.5", second)
        finally:
            os.kill(worker, signal.SIGCONT)
        self.finish(survivor)
        self.tool("opctl", "--stop")
        self.assertIn("records of forks and mappings were dropped", self.tool("opreport").stdout)
        self.assert_spun(self.symbols(late)["in_late"], 1, rate=200)
        self.assertLess(self.symbols()["in_first"], 10)

    def test_a_set_id_program_stays_selected(self):
        program = self.named("a", "alpha")
        os.chown(program, 0, 65534)
        program.chmod(0o2755)
        shell = self.spawn_waiting("sh", "-c", f"echo ready; read line; {program} 3")
        self.record_while(shell, f"--pid={shell.pid}", "--frequency=1000")
        self.assertGreater(self.symbols()["alpha"], 2300)

    def test_a_rename_is_no_exec(self):
        lives = self.build("lives.c", "lives")
        self.record_while(self.spawn_waiting(lives, "rename"))
        self.assert_spun(self.symbols("comm:new name", f"image:{lives}")["survivor"], 0.3)

    def test_two_programs_under_one_pid_stay_apart(self):
        first, second = self.named("first", "in_first", "-no-pie"), self.named("second", "in_second", "-no-pie")
        pid = int(self.record_while(self.spawn_waiting(self.build("lives.c", "lives"), "reuse", first, second), "--separate=thread"))
        counts = self.count_by(lambda row: (row["app"], row["symbol"]), "-l", f"tid:{pid}", "-i", "in_first,in_second")
        self.assertEqual(set(counts), {(str(first), "in_first"), (str(second), "in_second")})
        for count in counts.values():
            self.assert_spun(count, 0.2)

    def test_a_thread_outlives_the_main_thread(self):
        lives = self.build("lives.c", "lives")
        for when in ["before", "after"]:
            with self.subTest(when):
                self.tool("opctl", "--reset")
                self.record_while(self.spawn_waiting(lives, "orphan", when))
                self.assert_spun(self.symbols(f"image:{lives}")["survivor"], 0.3)

    def test_work_that_repeats_every_10_ms_is_not_sampled_in_lockstep(self):
        program = self.build("loads.c", "loads")
        self.tool("opctl", "--start", "--config=/dev/null")
        self.run_command(program, "periodic")
        self.tool("opctl", "--stop")
        symbols = self.symbols(program)
        # In lockstep at 1000 Hz, the share would be 0.3 or 0.4.
        self.assertAlmostEqual(symbols["early"] / (symbols["early"] + symbols["late"]), 0.35, delta=0.04)


class Versions(DaemonCase):
    def check_two_versions(self, replace):
        for build_id in ["sha1", "none"]:
            with self.subTest(build_id):
                self.tool("opctl", "--reset")
                old, new = [self.named(name, f"in_{name}", f"-Wl,--build-id={build_id}") for name in ["old", "new"]]
                os.utime(new, ns=(0, old.stat().st_mtime_ns))
                self.assertEqual(old.stat().st_size, new.stat().st_size)
                path = Path(shutil.copy2(old, self.dir / "program"))
                with self.recording():
                    replace(path, new)
                    self.run_command(path, "0.5")
                for file in [old, new, path]:
                    file.unlink()
                rows = self.report("-l", "-i", "in_*", f"lib-image:{path}")["rows"]
                self.assertEqual(sorted(row["symbol"] for row in rows), ["in_new", "in_old"])
                self.assertEqual(len({row["image_id"] for row in rows}), 2)
                for row in rows:
                    self.assert_spun(row["samples"][0], 0.5)

    def test_a_binary_overwritten_in_place_is_two_images(self):
        def overwrite(path, new):
            self.run_command(path, "0.5")
            shutil.copy2(new, path)

        self.check_two_versions(overwrite)

    def test_a_binary_replaced_while_it_runs_is_two_images(self):
        def replace(path, new):
            process = self.spawn_waiting(path, "0.5", "wait")
            os.rename(shutil.copy2(new, self.dir / "next"), path)
            self.finish(process)

        self.check_two_versions(replace)

    def test_a_binary_overwritten_before_the_daemon_could_read_it_gets_no_name(self):
        old, new = self.named("old", "in_old"), self.named("new", "in_new")
        self.start()
        worker = self.daemon_pids()[1]
        os.kill(worker, signal.SIGSTOP)
        try:
            self.run_command(old, "0.2")
            time.sleep(0.05)
            shutil.copyfile(new, old)
        finally:
            os.kill(worker, signal.SIGCONT)
        self.tool("opctl", "--stop")
        self.assertEqual(list(self.symbols("-x", old)), ["(no symbols)"])
        self.assertIn("its file changed", self.tool("opreport", "--why", old).stdout)

    def test_builds_that_differ_only_in_a_name_share_a_build_id_and_stay_apart(self):
        def build(function):
            return self.named("program", function, "-g0", f"-Wl,--build-id=0x{'cd' * 20}")

        with self.recording():
            self.run_command(build("in_old"), "0.5")
            self.run_command(build("in_new"), "0.25")
        self.tool("oparchive", "-o", "out", "program")
        for symbols in [self.symbols("program"), self.symbols("archive:out")]:
            self.assert_spun(symbols["in_old"], 0.5)
            self.assert_spun(symbols["in_new"], 0.25)
        shutil.rmtree(self.session / "opscope/images")
        build("in_odd")
        self.assertNotIn("in_odd", self.symbols("program"))

    def test_a_library_rewritten_under_a_running_program_changes_its_names(self):
        library, other = [self.library(name, function, '-DVISIBILITY="hidden"') for name, function in [("lib.so", "in_old"), ("other.so", "in_new")]]
        with self.recording():
            process = self.spawn(self.build("loader.c", "loader"), "1.5", library)
            self.wait_until(lambda: self.tool("opreport", "-l", "-i", "in_old", status=None).returncode == 0, "the first samples")
            self.run_command("dd", f"if={other}", f"of={library}", "conv=notrunc")
            before = self.symbols("loader")["in_old"]
            self.finish(process)
        self.assertEqual(self.symbols("loader")["in_old"], before)
        self.assertGreater(self.symbols("loader")["in_new"], 100)

    def test_a_rebuild_or_strip_after_the_run_changes_no_name(self):
        program = self.named("a", "alpha")
        self.record(program, "0.2")
        before = self.symbols(program)
        self.run_command("strip", program)
        self.assertEqual(self.symbols(program), before)
        self.named("a", "omega")
        self.assertEqual(self.symbols(program), before)
        self.assertIn("was rebuilt or removed", self.tool("opreport", "-l", "-g", program).stderr)
        program.unlink()
        os.mkfifo(program)
        self.assertEqual(self.symbols(program), before)

    def assert_kept_whole(self, image, function):
        row = self.report("-s", "-a", "-i", function, tool="opannotate")["rows"][0]
        self.assertEqual(row["image"], str(image))
        self.assertTrue(row["line"] and row["instructions"][0]["text"])
        self.assert_spun(row["samples"][0], 0.5)

    def test_binaries_that_no_path_leads_to_are_kept_whole(self):
        deleted, in_memory, literal = self.named("deleted", "in_deleted"), self.named("m", "in_memory"), self.named("x (deleted)", "in_literal")
        older = self.spawn_waiting(deleted, "0.5", "wait")
        loader = self.spawn_waiting(self.build("lives.c", "lives"), "memfd", in_memory)
        deleted.unlink()
        with self.recording():
            self.finish(older)
            self.finish(loader)
            self.run_command(literal, "0.5")
        in_memory.unlink()
        self.assert_kept_whole(deleted, "in_deleted")
        self.assert_kept_whole("/memfd:in memory", "in_memory")
        self.assert_kept_whole(literal, "in_literal")

    def test_a_container_has_its_own_file_at_the_hosts_path(self):
        host = self.named("app/program", "on_host")
        self.named("bound/program", "in_namespace")
        self.named("lower/program", "in_overlay")
        for name in ["upper", "work"]:
            (self.dir / name).mkdir()
        with self.recording():
            self.run_command(host, "0.5")
            for mount in ["--bind bound app", "-t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work app"]:
                self.run_command("unshare", "--mount", "--pid", "--fork", "sh", "-c", f"mount {mount} && exec {host} 0.5")
        for name in ["bound", "lower"]:
            shutil.rmtree(self.dir / name)
        for function in ["on_host", "in_namespace", "in_overlay"]:
            self.assert_kept_whole(host, function)
        self.tool("oparchive", "-o", "out", host)
        self.assertEqual(self.report("-a", "archive:out", tool="opannotate")["rows"], self.report("-a", host, tool="opannotate")["rows"])
