"""The systemd unit and its settings. scripts/check-packages runs them under systemd itself."""
import grp
import os

from harness import SOURCE, TOOLS, DaemonCase


class Service(DaemonCase):
    def test_systemd_has_nothing_to_say_of_the_unit(self):
        self.need("systemd-analyze")
        unit = (SOURCE / "service/opscope.service").read_text()
        (self.dir / "opscope.service").write_text(unit.replace("ExecStart=opscoped", f"ExecStart={TOOLS['opscoped']}"))
        done = self.run_command("systemd-analyze", "verify", "--man=no", "./opscope.service")
        self.assertNotIn("opscope", done.stdout + done.stderr)

    def test_its_settings_keep_stacks_and_code_at_97_hz(self):
        program = self.named("a", "alpha")
        self.tool("opctl", "--start", f"--config={SOURCE}/service/opscope-service.conf", f"--group={grp.getgrgid(os.getgid()).gr_name}")
        self.run_command(program, "0.3")
        self.tool("opctl", "--stop")
        program.unlink()
        self.assertIn(" 97 Hz", self.tool("opreport").stdout)
        self.assertRegex(self.tool("opreport", "--format=folded", program).stdout, ";_start;.*;alpha ")
        self.assertTrue(self.report("-a", "-i", "alpha", tool="opannotate")["rows"][0]["instructions"][0]["text"])
