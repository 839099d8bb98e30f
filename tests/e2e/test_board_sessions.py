"""Sessions that the guests recorded of programs/board.c, with tests/guest/test_guests.py, read on this machine."""
from boards import BoardChecks
from harness import SOURCE, Case


class Sessions(BoardChecks, Case):
    def check(self, architecture, event, *options):
        board = SOURCE / "tests/boards" / architecture
        self.session, self.where = board / "session", [f"--root={board}/root"]
        self.assertEqual(self.report()["events"][0]["name"], event)
        self.assert_split("board")
        self.assert_paths("board")
        self.assert_lines("board")
        return self.assert_instructions([f"{architecture}-linux-gnu-objdump", *options], board / "root/bin/board", "board")

    def test_aarch64(self):
        self.check("aarch64", "CPU_CYCLES")

    def test_power9_with_64_kib_pages(self):
        self.check("powerpc64le", "PM_CYC")

    def test_e500_whose_spe_is_not_marked_in_the_file(self):
        self.assertIn("evaddw", self.check("powerpc", "cpu-clock", "-Me500x2"))
        self.assertNotIn("apuinfo", self.run_command("readelf", "-S", SOURCE / "tests/boards/powerpc/root/bin/board").stdout)
