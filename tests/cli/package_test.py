"""What is installed, tried from outside the checkout."""

import re
from pathlib import Path

from harness import LURCHER, CommandTest


class Package(CommandTest):
    def test_the_deb_holds_a_working_tool_with_its_manual_and_completion(self) -> None:
        config = Path(LURCHER).parent / "CPackConfig.cmake"
        self.command("cpack", "--config", str(config), "-B", str(self.folder))
        package = str(next(self.folder.glob("lurcher_*.deb")))
        self.assertIn("libibverbs1", self.command("dpkg-deb", "-f", package, "Depends").stdout)
        self.command("dpkg-deb", "-x", package, "root")
        self.command("root/usr/bin/lurcher", "run", "--testbed", "sim:p2100", "--experiments", "40")

        commands = re.findall(r"(?m)^  ([a-z]+)\b.*  [A-Z]", self.lurcher("--help").stdout)
        self.assertLessEqual({"run", "replay", "check", "import", "agent"}, set(commands))
        page = "root/usr/share/man/man1/lurcher.1"
        manual = self.command("groff", "-man", "-ww", "-Tascii", "-P-cbou", page)
        self.assertEqual(manual.stderr, "")
        for command in commands:
            help_text = self.lurcher(command, "--help").stdout
            self.assertIn(f"Examples:\n  lurcher {command}", help_text)
            for flag in set(re.findall(r"(?m)^  (--[a-z-]+)", help_text)):
                self.assertIn(flag, manual.stdout)

        def completions(*words: str) -> list[str]:
            script = (
                '. root/usr/share/bash-completion/completions/lurcher; COMP_WORDS=(lurcher "$@");'
                'COMP_CWORD=$#; _lurcher; echo "${COMPREPLY[@]}"'
            )
            return self.command("bash", "-c", script, "bash", *words).stdout.split()

        self.assertEqual(completions("rep"), ["report", "replay"])
        self.assertEqual(completions("run", "--kn"), ["--known"])
        self.assertEqual(completions("run", "def"), ["default"])
        self.assertEqual(completions("run", "--testbed", "ss"), ["ssh:"])
