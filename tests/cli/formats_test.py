"""Each format, read by the kind of program that will read it."""

import csv
import html
import itertools
import json
import re
import xml.etree.ElementTree as ElementTree
from typing import Any

from harness import MANY_QPS, SOURCE, SPACE, CommandTest

AWKWARD = "=1 <b onclick='x'>&amp; \"q\" | *a* `c` [l](u) \\ ü"

# A report has no script of its own, so a page around it takes the measurements.
PROBE = """<iframe src="out/report.html" width="1280" height="800"></iframe><script>
onload = () => {
  const page = frames[0].document, all = (what) => [...page.querySelectorAll(what)];
  document.body.textContent = JSON.stringify({
    first_screen: all("main > p, .index a")
      .filter((e) => e.getBoundingClientRect().bottom <= 800).map((e) => e.textContent),
    entries: all(".index a").filter((a) => all(a.hash).length == 1).length,
    plots: all("svg path.dots").filter((p) => p.getBoundingClientRect().left > 0).length,
    marks: all("mark").map((e) => e.textContent.trim()),
    foreign: all("script, b, img, link, [src], [onclick]").length,
    overflows: page.documentElement.scrollWidth > 1280,
  });
};</script>"""


class Formats(CommandTest):
    def rendered(self) -> dict[str, Any]:
        probe = self.folder / self.write("probe.html", PROBE)
        dom = self.command(
            *"chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage".split(),
            *"--disable-background-networking --allow-file-access-from-files --dump-dom".split(),
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={self.folder}/browser",
            probe.as_uri(),
        ).stdout
        seen: dict[str, Any] = json.loads(html.unescape(dom.split("<body>")[1].split("</body>")[0]))
        self.assertEqual((seen["foreign"], seen["overflows"]), (0, False))
        self.assertIn("Synthetic", seen["first_screen"][0])
        return seen

    def test_no_finding(self) -> None:
        self.campaign("out", self.nic("nic"))
        self.assertIn("No finding in 200 experiments", self.rendered()["first_screen"][1])
        suite = ElementTree.parse(self.folder / "out/junit.xml").getroot()
        self.assertEqual([suite.get(key) for key in ("tests", "failures", "errors")], list("100"))

    def test_one_finding_among_awkward_names(self) -> None:
        nic = self.nic("nic", MANY_QPS | {"counter": AWKWARD})
        space = self.write(AWKWARD + ".yaml", SPACE)
        self.lurcher("run", space, "--testbed", nic, "--experiments", "200", "--out", "out")

        seen = self.rendered()
        self.assertIn(AWKWARD, seen["first_screen"][1])
        self.assertIn("when the QP count is at least 64", seen["first_screen"][2])
        self.assertEqual(seen["marks"][0], "qps: 64")
        self.assertGreaterEqual(seen["plots"], 2)

        ticket = self.command("cmark-gfm", "--unsafe", "-e", "table", "out/report.md").stdout
        self.assertIn(AWKWARD, html.unescape(ticket))
        self.assertNotRegex(ticket, "<(b|a|em)[ >]")

        failures = ElementTree.parse(self.folder / "out/junit.xml").findall(".//failure")
        self.assertEqual(len(failures), 1)
        with open(self.folder / "out/experiments.csv", newline="") as file:
            rows = list(csv.DictReader(file))
        self.assertEqual([int(row["experiment"]) for row in rows], list(range(1, 201)))
        for row in rows:
            self.assertEqual(json.loads(row["workload"])["flows"][0].get("qps", 1), int(row["qps"]))
            if row["attained"]:
                self.assertEqual(row["symptoms"] == "throughput_collapse", int(row["qps"]) >= 64)
        with open(next(self.folder.glob("out/findings/*/counters.csv")), newline="") as file:
            self.assertIn("'" + AWKWARD, [row["counter"] for row in csv.DictReader(file)])

    def test_fifty_findings(self) -> None:
        def band(feature: str, start: int) -> dict[str, Any]:
            return {"feature": feature, "min": start, "max": 2 * start}

        space = self.write("space.yaml", "flow: {size: 64..4MiB, qps: 1..4096}")
        folders: list[str] = []
        sizes = [1024 * 4**i for i in range(5)]
        for size, qps in itertools.product(sizes, [4, 16, 64, 256, 1024]):
            for op, harm in ("write", {"pause": "9%"}), ("send", {"keeps": "30%"}):
                when = [band("message_size", size), band("qps", qps), {"feature": "op", "in": op}]
                nic = self.nic("nic", {"name": "island", "when": when} | harm)
                flow = {"qps": qps, "requests": {"op": op, "size": size}}
                workload = self.write("workload.json", json.dumps({"flows": flow}))
                folders.append(f"campaign-{len(folders)}")
                options = ["--space", space, "--testbed", nic, "--out", folders[-1]]
                self.lurcher("minimize", workload, *options)
        self.lurcher("report", *folders, "--out", "out")
        seen = self.rendered()
        self.assertEqual(seen["entries"], 50)
        self.assertGreaterEqual(len(seen["first_screen"]), 10)


class Schemas(CommandTest):
    def problems(self, kind: str, *files: str) -> list[str]:
        """Debian's own Python has the two libraries, whichever runs these tests."""
        script = (
            "import json, sys, jsonschema, yaml\n"
            "schema = json.load(sys.stdin)\n"
            "jsonschema.Draft7Validator.check_schema(schema)\n"
            "for name in sys.argv[1:]:\n"
            "  if not jsonschema.Draft7Validator(schema).is_valid(yaml.safe_load(open(name))):\n"
            "    print(name)"
        )
        schema = self.lurcher("schema", kind).stdout
        return self.command("/usr/bin/python3", "-c", script, *files, stdin=schema).stdout.split()

    def test_accept_what_ships_and_catch_mistakes(self) -> None:
        spaces = [str(path) for path in SOURCE.glob("spaces/*.yaml")]
        wrong = [self.write("1", "flow: {qsp: 1}"), self.write("2", "flow: {transport: [rc, dc]}")]
        self.assertEqual(self.problems("space", *spaces, *wrong), wrong)

        workloads = [str(path) for path in SOURCE.glob("spaces/collie/*.yaml")]
        workloads.append(self.write("all", self.lurcher("import", "ib_send_bw", "--json").stdout))
        wrong = [
            self.write("3", "flows: [{requests: [{op: write, size: 1}], mtu: 1500}]"),
            self.write("4", "flows: [{qps: 1}]"),
        ]
        self.assertEqual(self.problems("workload", *workloads, *wrong), wrong)

    def test_the_examples_in_the_docs_are_valid(self) -> None:
        for page, command in {"workloads.md": "measure", "spaces.md": "run"}.items():
            examples = re.findall(r"(?s)```yaml\n(.*?)```", (SOURCE / "docs" / page).read_text())
            self.assertTrue(examples)
            for text in examples:
                budget = ["--experiments", "40"] if command == "run" else []
                file = self.write("example.yaml", text)
                self.lurcher(command, file, "--testbed", "sim:connectx6", *budget)
