#!/usr/bin/env python3
"""The ABI of the public headers, for abidiff. Run alone, it writes the baseline again."""

import re
import subprocess
import tempfile
import xml.etree.ElementTree as xml
from pathlib import Path

BASELINE = Path(__file__).resolve().with_name("baseline.abi")
HEADERS = BASELINE.parents[2] / "include/tenon"


def read_headers() -> dict[str, str]:
    return {path.name: path.read_text() for path in sorted(HEADERS.glob("*.h"))}


def surface(headers: dict[str, str]) -> str:
    """C that exports a variable for each type and function, and an enumerator for each constant."""
    text = re.sub(r"/\*.*?\*/", "", "".join(headers.values()), flags=re.DOTALL)
    names = set(re.findall(r"\btenon_\w+", text))
    constants = set(re.findall(r"(?:#define (?=\w+ (?!__))|\n +(?=\w+(?: =|,)))(TENON_\w+)", text))
    constants.remove("TENON_BACKEND_MINOR")
    return "\n".join(
        [
            *(f"#include <tenon/{name}>" for name in headers),
            *(f"__typeof__({name}) *abi_{name};" for name in sorted(names)),
            "enum constants {",
            *(f"abi_{name} = {name}," for name in sorted(constants)),
            "} abi_constants;",
        ]
    )


def describe(headers: dict[str, str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tenon").mkdir()
        for name, text in headers.items():
            Path(folder, "tenon", name).write_text(text)
        Path(folder, "abi.c").write_text(surface(headers))
        # Without -g, abidiff would see no types, and pass anything.
        subprocess.run("gcc -g -I. -shared -fPIC abi.c -o abi.so".split(), cwd=folder, check=True)
        omitted = "architecture corpus-path comp-dir-path show-locs elf-needed".split()
        command = ["abidw", *(f"--no-{each}" for each in omitted), "--type-id-style", "hash"]
        return subprocess.check_output([*command, "abi.so"], cwd=folder, text=True)


def without_additions(description: str) -> bytes:
    """abidiff's own rule for new members would also hide other changes to the same struct."""
    root, baseline = xml.fromstring(description), xml.parse(BASELINE)
    for old in baseline.iterfind(".//class-decl[@size-in-bits]"):
        if old.find("data-member[1]/var-decl[@name='size']") is None:
            continue  # its layout is fixed
        for new in root.iterfind(f".//class-decl[@name='{old.get('name')}'][@size-in-bits]"):
            # A member in the old padding stays, and fails: an old `size` would claim to hold it.
            for member in new.findall("data-member"):
                if int(member.get("layout-offset-in-bits")) >= int(old.get("size-in-bits")):
                    new.remove(member)
                    new.set("size-in-bits", old.get("size-in-bits"))

    known = {enumerator.get("name") for enumerator in baseline.iter("enumerator")}
    for enum in root.iter("enum-decl"):
        for enumerator in enum.findall("enumerator"):
            if enumerator.get("name") not in known:
                enum.remove(enumerator)
    # abidiff knows its format by these quotes.
    return xml.tostring(root).replace(b'"', b"'")


def breaks(headers: dict[str, str]) -> str:
    """abidiff's report, which is empty if the headers only add to the baseline."""
    with tempfile.NamedTemporaryFile() as current:
        current.write(without_additions(describe(headers)))
        current.flush()
        command = ["abidiff", "--no-added-syms", "--harmless", BASELINE, current.name]
        done = subprocess.run(command, capture_output=True, text=True)
    return f"status {done.returncode}\n{done.stdout}{done.stderr}" if done.returncode else ""


if __name__ == "__main__":
    BASELINE.write_text(describe(read_headers()))
