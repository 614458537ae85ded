"""`make install` into a staging folder, which is then an install that has been moved."""

import subprocess
import unittest

from program import BUILD_DIR, ProgramTest


class Install(ProgramTest):
    def make(self, target: str) -> None:
        command = ["make", "-C", BUILD_DIR, target, f"DESTDIR={self.folder}/stage"]
        environment = {k: v for k, v in self.environment.items() if not k.startswith("MAKE")}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_a_moved_install_finds_its_plugins_and_keeps_edited_settings(self) -> None:
        self.make("install")
        (self.program,) = (p for p in self.folder.glob("stage/**/tenon") if p.is_file())
        (plugin,) = self.folder.glob("stage/**/cpu.so")
        (drop_ins,) = self.folder.glob("stage/**/conf.d")
        report = self.probe("--backend", "cpu")
        self.assertIn(str(plugin), [each["path"] for each in report["plugins"]])

        settings = drop_ins.parent / "tenon.ini"
        self.assertIn("[engine]", settings.read_text())
        settings.write_text("[engine]\nseed = 7\n")
        if self.program.parent.parent in settings.parents:
            del self.environment["TENON_CONFIG_DIR"]
            self.assertIn(f"{settings}:2", self.tenon("config").stdout)

        self.make("install")
        self.make("uninstall")
        self.assertEqual([p for p in self.folder.glob("stage/**/*") if p.is_file()], [settings])
        self.assertEqual(settings.read_text(), "[engine]\nseed = 7\n")


if __name__ == "__main__":
    unittest.main()
