#!/usr/bin/env python3
"""Runs clang-tidy on the C and C++ files of the project, or on those that are named.

Usage: scripts/tidy.py BUILD_DIR [FILE...]
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Clang does not know this flag of GCC's.
GCC_ONLY = "-fno-gnu-unique"


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True).strip()


def read_flags(build: Path) -> dict[Path, list[str]]:
    """The compiler flags of each file that the build compiles."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace(GCC_ONLY, ""))
        # The flags for precompiled headers come last, and Clang cannot read those of GCC.
        end = words.index("-Winvalid-pch" if "-Winvalid-pch" in words else "-o")
        flags[Path(entry["file"])] = words[1:end]
    return flags


def unity_files(known: dict[Path, list[str]]) -> dict[Path, Path]:
    """For each source of a unity build, the file that includes it. Velox is parsed once there."""
    return {
        Path(source): unity
        for unity in known
        if unity.parent.name == "Unity"
        for source in re.findall(r'#include "(.*)"', unity.read_text())
    }


def flags_outside_the_build(file: Path, known: dict[Path, list[str]]) -> list[str]:
    """A file of a project of its own borrows the flags of the library or the adapter."""
    if "velox/" in file.read_text():
        adapter = [flags for path, flags in known.items() if "/cpp/velox/" in str(path)]
        return adapter[0] if adapter else [f"-I{ROOT / 'include'}"]
    return [f"-I{ROOT / 'include'}", "-std=c11" if file.suffix == ".c" else "-std=c++17"]


def check(tidy: str, file: Path, known: dict[Path, list[str]]) -> bool:
    flags = known.get(file) or flags_outside_the_build(file, known)
    # The path-sensitive analyzer follows calls into Velox's and GoogleTest's templates, which
    # takes minutes a file. And it is such files that a unity build includes.
    heavy = "-mavx2" in flags or (file.suffix == ".cpp" and ROOT / "tests" in file.parents)
    checks = ["--checks=-clang-analyzer-*,-bugprone-suspicious-include"] if heavy else []
    result = subprocess.run(
        [tidy, "--quiet", *checks, file, "--", *flags, "-Wno-unknown-warning-option"],
        capture_output=True,
        text=True,
    )
    missing = re.search(r"'(\S+)' file not found", result.stdout)
    if missing and file not in known:
        print(f"skipped {file.relative_to(ROOT)}: this build has no {missing[1]}", flush=True)
        return True
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    known = read_flags(Path(sys.argv[1]))
    named = [Path(name).resolve() for name in sys.argv[2:]]
    files = named or [ROOT / name for name in output_of("git", "ls-files", "*.c", "*.cpp").split()]
    unity = unity_files(known)
    # The analyzer reads no included file, so those of the C++ API are checked one by one.
    for source in [source for source in unity if source.parent == ROOT / "cpp"]:
        known[source] = known[unity.pop(source)]
    # The largest first, so that no core idles at the end.
    files = sorted({unity.get(file, file) for file in files}, key=lambda f: f not in unity.values())
    tidy = output_of(ROOT / "scripts/tool", "clang-tidy")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda file: check(tidy, file, known), files))
    print(f"clang-tidy: {passed.count(False)} of {len(files)} files have findings")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
