"""Installs a stock Flink into the per-user cache, from the packages of Flink's makers.

As a program, `distribution.py VERSION JARS HOME` makes HOME a copy of it, with the jars of the
folder JARS in its lib/.
"""

import shutil
import sys
import tarfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cmake"))
import prebuilt

# PyFlink's two source packages hold the distribution under deps/: its scripts, and its jars.
SHA256 = {
    "apache-flink==1.20.3": "128c7dd7efd5e2aa7df1db84ff2aabedeb5a9005e41ef5f463ff12d822233cb5",
    "apache-flink==2.3.0": "47ded5aea434b4b6db3e010cbd6893afcde3eda36cbb07e0260f868f56d370f7",
    "apache-flink-libraries==1.20.3": (
        "f07f07a46bb272c1e851379ed92105928367019db31240091a5367fc92800289"
    ),
    "apache-flink-libraries==2.3.0": (
        "570bf8831d3c1336311e924e97119e52d8842e5485a4a7709ff9a92db709b006"
    ),
}
COPY_JAR = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"


def stock(version: str) -> Path:
    """The cached distribution, which nobody may change."""

    def build(scratch: Path, target: Path) -> None:
        python = prebuilt.make_environment(scratch / "tools", prebuilt.UNEARTH)
        for name in ("apache-flink", "apache-flink-libraries"):
            pin = f"{name}=={version}"
            if pin not in SHA256:
                raise prebuilt.SetupError(f"no checksum is known for {pin}")
            folder = scratch / name
            with tarfile.open(prebuilt.source_package(python, folder, pin, SHA256[pin])) as package:
                package.extractall(
                    folder, (member for member in package if "/deps/" in member.name)
                )
            shutil.copytree(next(folder.glob("*/deps")), target, dirs_exist_ok=True)
        # The packages leave out this part of the SQL client.
        gateway = f"org.apache.flink:flink-sql-gateway:{version}"
        prebuilt.run(
            *("mvn", "--batch-mode", "--quiet", COPY_JAR),
            *(f"-Dartifact={gateway}", f"-DoutputDirectory={target / 'opt'}"),
        )

    home: Path = prebuilt.cached(f"flink-{version}", build)
    return home


def install(version: str, jars: Path, home: Path) -> None:
    """Does what a user does: unpacks Flink as `home`, and copies the jars into its lib/."""
    shutil.copytree(stock(version), home)
    shutil.copytree(jars, home / "lib", dirs_exist_ok=True)


def configure(home: Path, options: dict[str, object]) -> None:
    """Adds options to Flink's configuration file."""
    with (home / "conf" / "config.yaml").open("a") as file:
        file.writelines(f"\n{key}: {value}" for key, value in options.items())


if __name__ == "__main__":
    try:
        install(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
    except (prebuilt.SetupError, OSError) as error:
        sys.exit(f"Cannot install Flink {sys.argv[1]}: {error}")
