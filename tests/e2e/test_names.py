"""Symbols, debug files and lines, against binutils and LLVM."""
import collections
import random
import re
import shutil
import socket
import subprocess
from pathlib import Path

from harness import PROGRAMS, Case, DaemonCase, line_of


class DebugFiles(DaemonCase):
    def record_stripped(self, path, build_id="sha1", link=True):
        """Leaves the program's debug file, and that of another build, aside."""
        self.other = self.dir / "other.debug"
        self.run_command("objcopy", "--only-keep-debug", self.named("other", "wrong_name", f"-Wl,--build-id={build_id}"), self.other)
        self.program = self.named(path, "alpha", f"-Wl,--build-id={build_id}")
        self.debug = self.dir / "aside" / f"{self.program.name}.debug"
        self.debug.parent.mkdir(exist_ok=True)
        self.run_command("objcopy", "--only-keep-debug", self.program, self.debug)
        shutil.copy(self.program, self.dir / "aside/unstripped")
        self.run_command("objcopy", "--strip-all", *[f"--add-gnu-debuglink={self.debug}"] * link, self.program)
        self.record(self.program, "0.15")
        self.build_id = self.report("-x", self.program)["rows"][0]["image_id"]

    def hottest(self, *arguments, **options):
        row = self.report("--by=line", "-x", self.program, *arguments, **options)["rows"][0]
        return re.sub("_[0-9a-f]+$", "", row["symbol"]), row["line"]

    def put(self, file, place):
        place = Path(place)
        place.parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(file, place))

    def check_places(self, places):
        """`places` pairs a path with the options that lead there."""
        self.assertEqual(self.hottest(), ("sub", None))
        for place, *options in places:
            with self.subTest(place):
                file = self.put(self.other, place)
                self.assertEqual(self.hottest(*options), ("sub", None))
                self.assertRegex(self.tool("opreport", "--why", self.program, *options).stdout, f"{file}: another build: its (build ID|CRC) is")
                self.put(self.debug, place)
                self.assertEqual(self.hottest(*options), ("alpha", line_of("named.c", "HOT LINE")))
                file.unlink()

    def usual_places(self):
        folder, name, root = self.program.parent, self.debug.name, self.dir / "root"
        return [(folder / name,), (folder / ".debug" / name,), (f"{root}/usr/lib/debug{folder}/{name}", f"--root={root}"),
                (f"{self.dir}/opt/at12.0/lib/debug{folder}/{name}",), (self.dir / "mine" / name, "--debug-dir=mine"),
                (f"{self.dir}/mine{folder}/{name}", "--debug-dir=mine")]

    def test_every_place_is_searched_and_checked_by_build_id(self):
        self.record_stripped("opt/at12.0/lib64/power9/program")
        by_id = f".build-id/{self.build_id[:2]}/{self.build_id[2:]}.debug"
        (self.dir / "root").mkdir()
        self.check_places([*self.usual_places(), (self.dir / "root/usr/lib/debug" / by_id, f"--root={self.dir}/root"), (self.dir / "mine" / by_id, "--debug-dir=mine")])

    def test_without_a_build_id_the_crc_decides(self):
        self.record_stripped("opt/at12.0/lib64/power9/program", build_id="none")
        (self.dir / "root").mkdir()
        self.check_places(self.usual_places())

    def test_the_search_goes_on_past_another_build_and_past_rubbish(self):
        self.record_stripped("bin/program")
        self.put(self.other, self.dir / "bin/program.debug")
        self.put("/etc/passwd", self.dir / "mine/program.debug")
        self.put(self.debug, self.dir / "bin/.debug/program.debug")
        self.program.unlink()
        self.assertEqual(self.hottest("--debug-dir=mine")[0], "alpha")

    def test_an_unstripped_build_serves_through_image_path_and_a_maintainer_can_add_it_to_an_archive(self):
        self.record_stripped("bin/program", link=False)
        self.tool("oparchive", "--names-only", "-o", "out", self.program)
        self.put(self.dir / "aside/unstripped", self.dir / "objects/program")
        for arguments in [["-p", "objects"], ["archive:out", "-p", "objects"], ["archive:out", "--debug-dir=aside"]]:
            self.assertEqual(self.hottest(*arguments), ("alpha", line_of("named.c", "HOT LINE")))
        self.assertEqual(self.hottest("archive:out"), ("sub", None))

    def test_gnu_debugdata(self):
        self.need("xz")
        self.program = self.named("program", "alpha")
        self.run_command("objcopy", "--only-keep-debug", self.program, "mini")
        self.run_command("objcopy", "--strip-debug", "mini")
        self.run_command("xz", "mini")
        self.run_command("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", self.program)
        self.record(self.program, "0.15")
        self.program.unlink()
        self.assertEqual(self.hottest(), ("alpha", None))

    def test_a_debuginfod_server_is_asked_only_when_it_is_set(self):
        self.need("debuginfod")
        self.record_stripped("bin/program")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        # debuginfod listens on every interface, so it and the client get a network with only loopback.
        server = self.spawn("unshare", "--net", "sh", "-c", f"ip link set lo up && exec debuginfod -p {port} -d :memory: -F aside",
                            stderr=subprocess.DEVNULL)
        inside = ["nsenter", "--net", f"--target={server.pid}"]
        self.wait_until(lambda: Path(f"/proc/{server.pid}/comm").read_text() == "debuginfod\n", "the server to start")
        client = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "DEBUGINFOD_CACHE_PATH": str(self.dir / "cache"), "no_proxy": "*"}

        def is_served():
            shutil.rmtree(self.dir / "cache", ignore_errors=True)
            return all(self.run_command("debuginfod-find", kind, self.build_id, env=client, prefix=inside, status=None).returncode == 0
                       for kind in ["debuginfo", "executable"])

        self.wait_until(is_served, "the server to find the file")
        shutil.rmtree(self.dir / "cache")
        self.program.unlink()
        self.assertEqual(self.hottest(prefix=inside), ("sub", None))
        self.assertEqual(self.hottest(env=client, prefix=inside), ("alpha", line_of("named.c", "HOT LINE")))
        self.assertNotIn("not available", self.tool("opannotate", "-a", "-x", self.program, env=client, prefix=inside).stdout)

    def test_a_prelinked_binary_reads_like_the_plain_build(self):
        """Prelinking is linking at another base, with the build ID and the debug file of before."""
        build_id = f"-Wl,--build-id=0x{'ab' * 20}"
        plain = self.library("plain.so", "alpha", build_id)
        self.run_command("objcopy", "--only-keep-debug", plain, "lib.so.debug")
        moved = self.library("lib.so", "alpha", build_id, "-Wl,-Ttext-segment=0x30000000", "-s")
        self.record(self.build("loader.c", "loader"), "0.15", moved)
        row = self.report("-d", "-g", "lib-image:lib.so")["rows"][0]
        self.assertEqual((row["symbol"], int(row["vma"], 16)), ("alpha", 0x30000000 + self.functions(plain)["alpha"][0]))
        places = self.run_command("addr2line", "-e", plain, *[hex(int(item["vma"], 16) - 0x30000000) for item in row["details"]]).stdout
        self.assertEqual([f"{item['file']}:{item['line']}" for item in row["details"]], [line.split()[0] for line in places.splitlines()])

    def test_why_lists_the_places_and_the_package_and_a_report_points_to_it(self):
        self.need("dpkg", "gzip")
        (self.dir / "noise").write_bytes(random.Random(1).randbytes(8 << 20))
        self.record("gzip", "-9", "noise")
        nowhere = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /usr/lib/debug && exec "$@"', "sh"]
        self.assertRegex(self.tool("opreport", "-l", "gzip", prefix=nowhere).stderr, r"^opreport: [\d.]+% of the samples have no name; opreport --why.*\n$")
        why = self.tool("opreport", "--why", "-x", "gzip", prefix=nowhere).stdout
        for line in [r"/bin/gzip: \d+ of \d+ samples have no name", r"/usr/lib/debug/\.build-id/\w\w/\w+\.debug: not there", "DEBUGINFOD_URLS is not set",
                     "Cause: it is stripped", "Fix: install gzip-dbgsym"]:
            self.assertRegex(why, line)
        self.record(self.named("a", "alpha"), "0.1")
        self.assertEqual(self.tool("opreport", "-l", "-i", "alpha").stderr, "")
        self.assertIn("Every selected sample has a name", self.tool("opreport", "--why", "-i", "alpha").stdout)


class Dwarf(DaemonCase):
    def test_every_flavour_gives_the_same_hot_line_and_inlined_calls(self):
        self.need("clang", "dwz")
        flavours = {f"{compiler}{flags}".replace(" ", ""): (compiler, flags.split()) for compiler in ["gcc", "clang"] for flags in
                    ["-gdwarf-4", "-gdwarf-5", "-gz=zlib", "-gdwarf-4 -gsplit-dwarf", "-gdwarf-5 -gsplit-dwarf", "-flto -fuse-ld=gold"]}
        flavours.update({"zstd": ("gcc", ["-Wl,--compress-debug-sections=zstd"]), "dwz": ("gcc", []), "dwz2": ("gcc", ["-gdwarf-5", "-O1"])})
        programs = [self.build("inlined.c", f"{name}/program", *flags, compiler=compiler, cwd=self.dir / name) for name, (compiler, flags) in flavours.items()]
        self.run_command("dwz", "-m", self.dir / "common.debug", "dwz/program", "dwz2/program")
        with self.recording():
            for program in programs:
                self.run_command(program, "0.05")

        def hottest(program, *arguments):
            row = self.report("-d", "-g", "-x", program, *arguments)["rows"][0]
            places = collections.Counter()
            for detail in row["details"]:
                calls = tuple((call["symbol"], call["line"]) for call in detail["inlined_calls"])
                places[row["symbol"], detail["file"], detail["line"], calls] += detail["samples"][0]
            return places.most_common(1)[0][0]

        truth = ("outer", str(PROGRAMS / "inlined.c"), line_of("inlined.c", "HOT LINE"),
                 (("innermost", line_of("inlined.c", "CALLS INNERMOST")), ("middle", line_of("inlined.c", "CALLS MIDDLE"))))
        self.tool("oparchive", "-o", "out", "program")
        for program in programs:
            self.assertEqual(hottest(program), truth, program)

        for side_file in [self.dir / "common.debug", *self.dir.glob("*/*.dwo")]:
            side_file.unlink()
        for program, missing in [(self.dir / "dwz/program", "common.debug"), (self.dir / "gcc-gdwarf-5-gsplit-dwarf/program", r"\.dwo")]:
            done = self.tool("opreport", "--inline", "-g", "-x", program)
            self.assertRegex(done.stderr, f"side file .*{missing}")
            self.assertIn(" outer\n", done.stdout)
            self.assertEqual(hottest(program, "archive:out"), truth)


class Symbols(Case):
    def test_one_stable_public_name_for_each_address(self):
        (self.dir / "versions").write_text("KINDS_2 { global: *; };\n")
        library = self.build("kinds.c", "lib.so", "-shared", "-fPIC", "-Wl,--version-script=versions")
        functions = self.functions(library)
        self.assertEqual(functions["a"], functions["__public_name"])
        wanted = {"versioned@@KINDS_2": "versioned", "a": "public_name", "choose": "picked", "chosen_variant": "chosen_variant",
                  "has_cold_part.cold": "has_cold_part.cold"}
        self.write_samples(library, [functions[name][0] for name in wanted])
        self.assertEqual({int(row["vma"], 16): row["symbol"] for row in self.report("-l")["rows"]},
                         {functions[name][0]: shown for name, shown in wanted.items()})
        self.assertEqual(self.symbols("-i", "versioned"), {"versioned": 1})

    def test_lines_of_code_that_the_linker_dropped_are_never_shown(self):
        dead = "".join(f"\tsink = {i};\n" for i in range(1500))
        (self.dir / "gc.c").write_text(f"volatile int sink;\nint main(void) {{ return sink + sink * sink; }}\nvoid dead(void) {{\n{dead}}}\n")
        program = self.build(self.dir / "gc.c", "gc", "-O0", "-ffunction-sections", "-Wl,--gc-sections")
        start, size = self.functions(program)["main"]
        self.write_samples(program, range(start, start + size))
        self.assertLessEqual({row["line"] for row in self.report("--by=line")["rows"]}, {2, None})

    def check_foreign(self, target, *flags):
        """Every instruction of the program, as the target's own objdump names and decodes it."""
        program = self.build("split.c", target, *flags, compiler=f"{target}-gcc")
        listing = self.run_command(f"{target}-objdump", "-d", "--no-show-raw-insn", program).stdout
        truth = {}
        for name, body in re.findall(r"^\w+ <\.?(light|heavy|work|main|clock_gettime@plt)>:\n((?:.+\n)+)", listing, re.MULTILINE):
            end = sum(self.functions(program, f"{target}-nm").get(name, (2**64, 0)))
            truth.update({int(address, 16): (name, text) for address, text in re.findall(r"^ *(\w+):\t(\S+)", body, re.MULTILINE)
                          if int(address, 16) < end and text not in [".long", "nop"]})
        self.assertGreater(len(truth), 100)
        self.write_samples(program, truth, path="/on/the/board/split")
        (self.dir / "board/on/the/board").mkdir(parents=True)
        program.rename(self.dir / "board/on/the/board/split")
        rows = self.report("-s", "-a", "--root=board", tool="opannotate")["rows"]
        self.assertEqual({int(item["vma"], 16): (row["symbol"], item["text"].split()[0]) for row in rows for item in row["instructions"]
                          if item["samples"][0]}, truth)
        self.assertIn(line_of("split.c", "HOT LINE"), [line["line"] for row in rows if row["symbol"] == "heavy" for line in row["lines"]])
        return truth

    def test_powerpc_32_bit_big_endian_at_a_fixed_address(self):
        self.assertGreater(min(self.check_foreign("powerpc-linux-gnu", "-no-pie")), 0x10000000)

    def test_ppc64_with_function_descriptors(self):
        self.check_foreign("powerpc64-linux-gnu")

    def test_ppc64_with_local_entries(self):
        self.check_foreign("powerpc64le-linux-gnu")

    def test_aarch64_with_mapping_symbols(self):
        self.assertIn("clock_gettime@plt", {name for name, _ in self.check_foreign("aarch64-linux-gnu").values()})

    def test_arc_which_bfd_does_not_know(self):
        program = self.need_shared("recordings/arc/root/opt/demo/demo")
        table = re.findall(r": (\w+) +(\d+) FUNC +\w+ +\w+ +\d+ (leaf_a|middle|outer_a|main)$", self.run_command("readelf", "-sW", program).stdout, re.MULTILINE)
        truth = {address: name for start, size, name in table for address in range(int(start, 16), int(start, 16) + int(size), 2)}
        self.write_samples(program, truth)
        self.assertEqual(self.symbols(), collections.Counter(truth.values()))
        self.assertEqual({Path(row["file"]).name for row in self.report("-l", "-g")["rows"]}, {"demo.c"})


class Stubs(DaemonCase):
    def test_plt_stubs_are_named_also_from_what_was_kept(self):
        program = self.named("a", "alpha")
        self.record(program, "0.05")
        stubs = re.findall(r"^(\w+) <(\w+@plt)>:", self.run_command("objdump", "-d", program).stdout, re.MULTILINE)
        self.assertGreater(len(stubs), 3)
        self.write_samples(program, [int(address, 16) + 4 for address, _ in stubs])
        self.assertEqual(set(self.symbols("event:cycles")), {name for _, name in stubs})
        program.unlink()
        self.assertEqual(set(self.symbols("event:cycles")), {name for _, name in stubs})
