"""Projects outside the tree build and run the job, in each way of getting rowkind."""

import re
import shutil
from pathlib import Path

import peers
import pytest
from support import (
    BUILD,
    HERE,
    JOB_OUTPUT,
    NEIGHBOUR_OUTPUT,
    ROOT,
    STRICT,
    Toolchain,
    check_jobs,
    loads_shared_library,
    need,
    run,
)

MAKE = "Unix Makefiles"
# Every pair of compiler, standard and generator.
TOOLCHAINS = [
    Toolchain("gcc", 17, "Ninja"),
    Toolchain("gcc", 20, MAKE),
    Toolchain("clang", 17, MAKE),
    Toolchain("clang", 20, "Ninja"),
]
LTO = {"CMAKE_INTERPROCEDURAL_OPTIMIZATION": "ON", "CMAKE_BUILD_TYPE": "Release"}


@pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=str)
def test_moved_prefix_beside_another_cxx_library(
    toolchain: Toolchain, prefix: Path, neighbour: Path, tmp_path: Path
) -> None:
    toolchain.build(
        "installed",
        tmp_path,
        CMAKE_PREFIX_PATH=prefix,
        ROWKIND_STATIC="ON",
        NEIGHBOUR=neighbour,
        **LTO,
    )
    check_jobs(tmp_path, JOB_OUTPUT + NEIGHBOUR_OUTPUT, job_default=False)


def test_package_names_no_path_of_the_build(prefix: Path) -> None:
    for file in [*prefix.glob("**/*.cmake"), *prefix.glob("**/*.pc")]:
        for path in (ROOT, BUILD, prefix.parent):
            assert f"{path}/" not in file.read_text(), file


def test_cpack_archive(tmp_path: Path) -> None:
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path / "package")
    (archive,) = tmp_path.glob("package/rowkind-*.tar.gz")
    run("tar", "--extract", "--file", archive, cwd=tmp_path)
    (unpacked,) = tmp_path.glob("rowkind-*")
    Toolchain().build("installed", tmp_path / "build", CMAKE_PREFIX_PATH=unpacked)
    check_jobs(tmp_path / "build", job_default=True)


def test_project_in_plain_c(prefix: Path, tmp_path: Path) -> None:
    Toolchain().build("plain_c", tmp_path, CMAKE_PREFIX_PATH=prefix)
    check_jobs(tmp_path)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_pkg_config(compiler: str, static: bool, libdir: Path, tmp_path: Path) -> None:
    mode = ["--static"] if static else []
    query = [need("pkg-config"), "--cflags", "--libs", *mode, "rowkind"]
    flags = run(*query, PKG_CONFIG_PATH=libdir / "pkgconfig").split()
    if static:
        flags[flags.index("-lrowkind")] = "-l:librowkind.a"
    job = tmp_path / "job"
    run(need(compiler), "-std=c99", *STRICT, HERE / "common/job.c", *flags, "-o", job)
    assert run(job, LD_LIBRARY_PATH=libdir) == JOB_OUTPUT
    assert loads_shared_library(job) != static


def test_add_subdirectory(neighbour: Path, tmp_path: Path) -> None:
    """Shares the main build's crate."""
    Toolchain("clang", 20, MAKE).build(
        "subdirectory",
        tmp_path,
        ROWKIND_SOURCE_DIR=ROOT,
        ROWKIND_CARGO_TARGET_DIR=BUILD / "cargo",
        BUILD_SHARED_LIBS="OFF",
        NEIGHBOUR=neighbour,
        **LTO,
    )
    check_jobs(tmp_path, JOB_OUTPUT + NEIGHBOUR_OUTPUT, job_default=False)


def test_fetch_content_builds_offline_and_leaves_the_source_alone(
    repository: str, neighbour: Path, tmp_path: Path
) -> None:
    """Compiles the crate itself anew, and only its dependencies come from the main build."""
    # A host with Rust of its own has a workspace above the fetched source.
    (tmp_path / "Cargo.toml").write_text("[workspace]\n")
    # Optimising the crate a second time would take minutes, and show nothing new.
    (tmp_path / ".cargo").mkdir()
    (tmp_path / ".cargo/config.toml").write_text("profile.release.package.rowkind.opt-level = 0\n")
    cargo = tmp_path / "_deps/rowkind-build/cargo"
    without_ours = shutil.ignore_patterns("*rowkind*", "generated", "cxxbridge", "incremental")
    shutil.copytree(BUILD / "cargo", cargo, symlinks=True, ignore=without_ours)
    Toolchain().build("fetched", tmp_path, ROWKIND_URL=repository, NEIGHBOUR=neighbour, **LTO)
    check_jobs(tmp_path, JOB_OUTPUT + NEIGHBOUR_OUTPUT, job_default=True)
    source = tmp_path / "_deps/rowkind-src"
    assert run("git", "status", "--porcelain", "--ignored", cwd=source) == ""


def test_installed_velox_adapter(prefix: Path, neighbour: Path, tmp_path: Path) -> None:
    """The adapter is compiled once, and linked with each library in turn."""
    for static in ("OFF", "ON"):
        Toolchain().build(
            "velox",
            tmp_path,
            CMAKE_PREFIX_PATH=prefix,
            CMAKE_INTERPROCEDURAL_OPTIMIZATION="ON",
            ROWKIND_VELOX="PREBUILT",
            ROWKIND_STATIC=static,
            NEIGHBOUR=neighbour,
        )
        assert run(tmp_path / "job") == "+I[5]\n-D[2]\n" + NEIGHBOUR_OUTPUT
        assert loads_shared_library(tmp_path / "job") == (static == "OFF")


def test_prebuilt_velox_reaches_a_program_under_add_subdirectory(tmp_path: Path) -> None:
    """Compiles the program alone: the main build has this adapter, and links it."""
    Toolchain("clang", 20).configure(
        "velox",
        tmp_path,
        ROWKIND_SOURCE_DIR=ROOT,
        ROWKIND_CARGO_TARGET_DIR=BUILD / "cargo",
        ROWKIND_VELOX="PREBUILT",
    )
    run("cmake", "--build", tmp_path, "--target", "CMakeFiles/job.dir/job.cpp.o")


def test_velox_component_is_refused_without_a_velox(prefix: Path, tmp_path: Path) -> None:
    with pytest.raises(AssertionError, match="rowkind::velox is not available"):
        Toolchain().configure("velox", tmp_path, CMAKE_PREFIX_PATH=prefix, ROWKIND_VELOX="OFF")


def test_git_dependency_on_the_oldest_rust(repository: str, rust_job: Path) -> None:
    """Builds and runs with the release that Cargo.toml names, and rowkind's locked versions."""
    (version,) = re.findall(r'^rust-version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.M)
    tools = peers.rust(version)
    assert run(tools / "rustc", "--version").startswith(f"rustc {version}.")

    def cargo(*arguments: str) -> str:
        return run(
            tools / "cargo",
            *arguments,
            cwd=rust_job,
            RUSTC=tools / "rustc",
            RUSTFLAGS="-C linker=cc",
            CARGO_TARGET_DIR=rust_job / "target",
            CARGO_PROFILE_DEV_DEBUG="false",
        )

    cargo("add", "--git", repository, "rowkind")
    assert cargo("run") == JOB_OUTPUT
