"""The commands as a user runs them: exit statuses, streams and folders."""

import json
import os
import pty
import subprocess

from harness import LURCHER, MANY_QPS, CommandTest


class BadInput(CommandTest):
    def test_a_bad_space_is_refused_with_its_line_before_anything_starts(self) -> None:
        cases = {
            "flow:\n  qps: 1..8\n  bacth: 4\n": ["bad.yaml:3", "did you mean 'batch'"],
            "flow:\n  transport: [rc, udp]\n": ["bad.yaml:2", "did you mean 'ud'"],
            "flow:\n  size: 1..4MiBs\n": ["bad.yaml:2", "unit", "did you mean 'MiB'"],
            "flow:\n  mtu: 1024\n  qps: 64..8\n": ["bad.yaml:3", "reversed", "8..64"],
            "flow:\n  transport: ud\n  op: read\n": ["bad.yaml:3", "cannot carry 'read'"],
            "flow:\n  batch: 64\n  send_depth: 1..8\n": ["bad.yaml:2", "more than send_depth"],
            "flow:\n  qps: 1\n  QPS: 2\n": ["bad.yaml:3", "already given at bad.yaml:2"],
            "thresholds:\n  pause: 0.001\n": ["bad.yaml:2", "0.1%"],
        }
        for text, parts in cases.items():
            with self.subTest(text):
                space = self.write("bad.yaml", text)
                done = self.lurcher("run", space, "--testbed", "exec:touch started", status=2)
                for part in parts:
                    self.assertIn(part, done.stderr)
                self.assertEqual(os.listdir(self.folder), ["bad.yaml"])

    def test_bad_arguments_name_the_fix(self) -> None:
        cases = {
            "rnu": "did you mean 'run'",
            "run": "--testbed",
            "run --testbed sin:connectx6": "did you mean 'sim'",
            "run defualt --testbed sim:connectx6": "did you mean 'default'",
            "run --testbed sim:connectx6 --time 2hrz": "unknown unit",
            "run --testbed sim:connectx6 --known nowhere": "cannot read nowhere",
            "resume .": "holds no campaign.db",
            "report . .": "nothing to merge",
            "measure none.yaml --testbed sim:connectx6": "cannot read none.yaml",
            "import ib_write_bw -s 64": "in single quotes",
            "import ls": "found no ib_write_bw",
        }
        for line, part in cases.items():
            with self.subTest(line):
                done = self.lurcher(*line.split(), status=2)
                self.assertIn(part, done.stderr)
                self.assertEqual((done.stdout, os.listdir(self.folder)), ("", []))


class Folders(CommandTest):
    def test_nothing_is_written_over_a_campaign(self) -> None:
        nic = self.nic("nic", MANY_QPS)
        self.campaign("first", nic)
        self.campaign("second", nic)

        def contents() -> dict[str, bytes]:
            return {str(p): p.read_bytes() for p in self.folder.glob("first/**/*") if p.is_file()}

        before = contents()
        for line in [
            f"run --testbed {nic} --out first",
            f"minimize first/findings/{os.listdir(self.folder / 'first/findings')[0]}/workload.yaml"
            f" --testbed {nic} --out first",
            f"replay second --testbed {nic} --out first",
            "report second --out first",
            "report first second --out first",
            "report first --redact --out first",
            "import ib_write_bw --out first",
        ]:
            with self.subTest(line):
                self.assertIn("--out", self.lurcher(*line.split(), status=2).stderr)
                self.assertEqual(contents(), before)

    def test_runs_without_a_folder_each_get_their_own(self) -> None:
        for _ in range(3):
            self.lurcher("run", "--testbed", self.nic("nic"), "--experiments", "30")
        self.assertEqual(len(list(self.folder.glob("campaigns/*/campaign.db"))), 3)

    def test_reports_are_rebuilt_exactly_from_the_journal(self) -> None:
        self.campaign("first", self.nic("nic", MANY_QPS))
        self.lurcher("report", "first", "--out", "again")
        differences = self.command("diff", "-r", "first", "again", status=1).stdout
        self.assertEqual(differences, "Only in first: campaign.db\n")
        done = self.lurcher("report", "first", "--redact", "--out", "again", status=2)
        self.assertIn("with names in it", done.stderr)


class Findings(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.faulty = self.nic("faulty", MANY_QPS)
        self.campaign("first", self.faulty, "--fail-on-finding", status=1)
        self.bundle = "first/findings/" + os.listdir(self.folder / "first/findings")[0]

    def test_known_findings_keep_a_gate_green_also_across_resume(self) -> None:
        gate = ["--known", "first/report.json", "--fail-on-finding", "--seed", "2"]
        self.assertIn("plus 1 known", self.campaign("gate", self.faulty, *gate))
        self.lurcher("resume", "gate", "--experiments", "400", "--fail-on-finding")
        failed = self.lurcher("resume", "first", "--fail-on-finding", status=1)
        self.assertRegex(failed.stderr, r"The gate fails: finding \w+ is unexplained")
        small = {"name": "small", "when": [{"feature": "message_size", "min": 4096, "max": 8192}]}
        worse = self.nic("worse", MANY_QPS, small | {"pause": "10%"})
        self.campaign("red", worse, *gate, status=1)

    def test_replay_says_by_its_status_whether_one_holds(self) -> None:
        done = self.lurcher("replay", "first", "--testbed", self.faulty, "--json", status=1)
        self.assertEqual(json.loads(done.stdout)["findings"][0]["result"], "same")
        done = self.command("env", f"LURCHER={LURCHER}", f"{self.bundle}/replay.sh", self.nic("ok"))
        self.assertRegex(done.stdout, r"(?m)^fixed ")

    def test_check_gives_a_change_that_really_leaves_the_region(self) -> None:
        application = self.write("app.yaml", "flows: {qps: 200, requests: {op: write, size: 8k}}")
        answer = json.loads(self.lurcher("check", application, "first", "--json", status=1).stdout)
        self.assertEqual(answer["changes"][0]["setting"], "qps")
        changed = self.write("changed.json", json.dumps(answer["changes"][0]["workload"]))
        self.assertIn("no known region", self.lurcher("check", changed, "first").stdout)
        measured = self.lurcher("measure", changed, "--testbed", self.faulty).stdout
        self.assertIn("verdict: healthy", measured)

    def test_colour_follows_the_terminal_and_no_color(self) -> None:
        def on_a_terminal(**variables: str) -> bytes:
            ours, theirs = pty.openpty()
            with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
                words = [LURCHER, "report", "first"]
                subprocess.run(words, cwd=self.folder, stdout=terminal, env=variables, check=True)
                return screen.read(4096)

        self.assertIn(b"\033[", on_a_terminal(TERM="xterm"))
        self.assertNotIn(b"\033", on_a_terminal(TERM="xterm", NO_COLOR="1"))
        self.assertNotIn(b"\033", on_a_terminal(TERM="dumb"))
        self.assertNotIn("\033", self.lurcher("report", "first").stdout)


class Import(CommandTest):
    def test_standard_output_is_only_the_workload(self) -> None:
        line = "sudo taskset -c 3 ib_write_bw -q 4 -s 16K --disable_pcie_relaxed host2"
        done = self.lurcher("import", line, "--json")
        self.assertEqual(json.loads(done.stdout)["flows"][0]["qps"], 4)
        self.assertIn("taskset -c 3", done.stderr)
        self.assertEqual(self.lurcher("import", "-", "--json", stdin=line).stdout, done.stdout)

    def test_what_is_imported_runs_on_the_simulator(self) -> None:
        workload = self.write("w.yaml", self.lurcher("import", "ib_send_bw -R -s 64 -I 64 -T 106 host2").stdout)
        self.assertIn("measured", self.lurcher("measure", workload, "--testbed", "sim:connectx6", "--json").stdout)

    def test_a_sweep_and_a_configuration_become_files_that_run(self) -> None:
        self.lurcher("import", "ib_write_bw -a", "--out", "sweep")
        self.assertEqual(len(os.listdir(self.folder / "sweep")), 23)
        config = self.write("example.json", '{"iplist": ["x", "y"], "bars": {"tx_pfc_bar": 1000}}')
        for name in "space.yaml", "space.json":
            flags = ["--json"] if name.endswith("json") else []
            space = self.write(name, self.lurcher("import", config, *flags).stdout)
            self.lurcher("run", space, "--testbed", self.nic("nic"), "--experiments", "40")
