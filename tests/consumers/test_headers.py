"""The installed headers compile alone, and beside other definitions of the Arrow structs."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import peers
import pytest
from support import STRICT, Toolchain, need, run


def compile_text(compiler: str, language: str, includes: list[str], *flags: str | Path) -> None:
    text = "".join(f"#include <{name}>\n" for name in includes)
    run(compiler, "-fsyntax-only", *STRICT, *flags, "-x", language, "-", stdin=text)


def headers_of(prefix: Path, pattern: str) -> list[str]:
    include = prefix / "include"
    return [str(header.relative_to(include)) for header in include.glob(pattern)]


def compile_each(compiler: str, names: list[str], *flags: str | Path) -> None:
    assert names
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: compile_text(compiler, "c++", [name], *flags), names))


@pytest.mark.parametrize("toolchain", [Toolchain("gcc", 17), Toolchain("clang", 20)], ids=str)
def test_each_header_alone(toolchain: Toolchain, prefix: Path) -> None:
    flags = (f"-std=c++{toolchain.standard}", "-pedantic", f"-I{prefix}/include")
    compile_each(toolchain.cxx, headers_of(prefix, "rowkind/*.h"), *flags)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_c_header_as_c99(compiler: str, prefix: Path) -> None:
    flags = ("-std=c99", "-pedantic", f"-I{prefix}/include")
    compile_text(need(compiler), "c", ["rowkind/rowkind.h"], *flags)


def test_each_adapter_header_alone(prefix: Path, tmp_path: Path) -> None:
    """Most of the time goes into fwd.h, so it is precompiled for the headers that include it."""
    gcc, velox = need("g++"), peers.velox_headers()
    paths = (f"-I{prefix}/include", f"-isystem{velox}", f"-isystem{velox}/velox/external/xxhash")
    flags = ("-std=gnu++17", "-DNDEBUG", "-DFMT_HEADER_ONLY", "-mavx2", "-mfma", "-mbmi2", *paths)
    common = tmp_path / "common.h"
    common.write_text("#include <rowkind/velox/fwd.h>\n")
    run(gcc, *STRICT, *flags, "-x", "c++-header", common)

    names = headers_of(prefix, "rowkind/velox/*.h")
    listing = (gcc, "-MM", "-MG", f"-I{prefix}/include")
    heavy = [name for name in names if "velox/fwd.h" in run(*listing, prefix / "include" / name)]
    compile_each(gcc, heavy, *flags, "-include", common)
    compile_each(gcc, [name for name in names if name not in heavy], *flags)


def test_any_order_with_other_definitions_of_the_arrow_structs(prefix: Path) -> None:
    others = {
        "velox/vector/arrow/Abi.h": peers.velox_headers(),
        "arrow/c/abi.h": peers.arrow_headers(),
        "nanoarrow/nanoarrow.h": peers.nanoarrow_headers(),
    }
    flags = [f"-I{prefix}/include", *(f"-isystem{path}" for path in others.values())]
    orders = [
        *itertools.permutations(["rowkind/rowkind.h", *others]),
        *(order for other in others for order in itertools.permutations(["rowkind/api.h", other])),
    ]
    for order in orders:
        compile_text(need("g++"), "c++", list(order), "-std=c++17", *flags)


def test_no_cxx_type_is_installed(prefix: Path) -> None:
    for header in prefix.glob("include/**/*.h"):
        assert not re.search(r"\brust::|cxxbridge|cxx\.h|bridge/", header.read_text()), header
