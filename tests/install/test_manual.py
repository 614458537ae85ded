"""The manual's links lead somewhere, and the commands and flags that it names exist."""

import re
import subprocess
import unittest
from pathlib import Path
from shutil import which

from program import BUILD_DIR, SOURCE_DIR, ProgramTest

PAGES = [SOURCE_DIR / "README.md", *sorted((SOURCE_DIR / "docs").glob("*.md"))]
MAN_PAGE = BUILD_DIR / "man/tenon.1"
FLAG = r"--[a-z][a-z-]*"


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


class Manual(ProgramTest):
    def helps(self) -> dict[str, str]:
        commands = re.findall(r"(?m)^  (\w+(?: \w+)?)  ", self.tenon("--help").stdout)
        self.assertLessEqual({"serve", "bench latency"}, set(commands))
        return {command: self.tenon(*command.split(), "--help").stdout for command in commands}

    def test_every_link_has_its_target(self) -> None:
        for page in PAGES:
            for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
                with self.subTest(page=page.name, link=f"{name}#{anchor}"):
                    target = page.parent / name if name else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_the_index_has_every_page(self) -> None:
        index = SOURCE_DIR / "docs/README.md"
        for page in set(PAGES[1:]) - {index}:
            self.assertTrue(f"]({page.name})" in index.read_text(), f"add {page.name} to {index}")

    def test_the_flags_of_every_shown_command_are_in_its_help(self) -> None:
        helps, count = self.helps(), 0
        for page in PAGES:
            text = page.read_text().replace("\\\n", "")
            for command, rest in re.findall(rf"(?m)^    tenon ({'|'.join(helps)}) (.*)", text):
                for flag in re.findall(FLAG, rest):
                    count += 1
                    self.assertIn(flag, re.findall(FLAG, helps[command]), page.name)
        self.assertGreater(count, 20)

    def test_the_man_page_has_every_command_and_no_unknown_flag(self) -> None:
        helps, text = self.helps(), MAN_PAGE.read_text().replace("\\-", "-")
        self.assertNotRegex(text, r"@\w+@")
        for command in helps:
            self.assertRegex(text, rf'(?m)^\.BR? (.*")?{command}("|$)')
        known = {"--help", "--version", *re.findall(FLAG, "".join(helps.values()))}
        self.assertLessEqual(set(re.findall(FLAG, text)), known)

    @unittest.skipUnless(which("mandoc"), "mandoc is not installed")
    def test_mandoc_has_no_complaint(self) -> None:
        subprocess.run(["mandoc", "-T", "lint", "-W", "warning", MAN_PAGE], check=True)


if __name__ == "__main__":
    unittest.main(verbosity=2)
