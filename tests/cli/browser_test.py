"""The HTML report, as a browser lays it out."""

import html
import itertools
import json
from typing import Any

from harness import AWKWARD, CommandTest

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


class SLOW_Browser(CommandTest):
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

    def test_one_finding_among_awkward_names(self) -> None:
        self.awkward_campaign("out")
        seen = self.rendered()
        self.assertIn(AWKWARD, seen["first_screen"][1])
        self.assertRegex(seen["first_screen"][-1], r"when the QP count is at least 64\b")
        self.assertEqual(seen["marks"][0], "qps: 64")
        self.assertGreaterEqual(seen["plots"], 2)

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
