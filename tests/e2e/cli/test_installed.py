"""What `make install` and `make deb` give works away from the checkout."""

import json
import re

import pytest

from tests.e2e import formats
from tests.e2e.helpers import printed_by
from tools.job import ROOT

BUILD = ROOT / "build/release"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    printed_by("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    printed_by("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    [package] = folder.glob("shoal_*.deb")
    return package


@pytest.fixture(scope="module")
def unpacked(deb):
    printed_by("dpkg-deb", "--extract", deb, deb.parent / "root")
    return deb.parent / "root/usr"


@pytest.fixture(params=["installed", "unpacked"])
def prefix(request):
    return request.getfixturevalue(request.param)


def test_it_trains_on_parquet_with_its_own_arrow(work, prefix):
    shoal = prefix / "bin/shoal"
    assert str(ROOT) not in printed_by("ldd", shoal, prefix / "lib/libshoal.so")
    records = [{"id": f"r{i}", "label": 1} for i in range(100)]
    (work.folder / "proof.parquet").write_bytes(formats.parquet(records))
    manifest = work.manifest(work.proof(100, data={"train": ["proof.parquet"]}))
    status = printed_by(shoal, "run", manifest, "--output", work.output, "--json", env={}, cwd="/")
    work.assert_exactly_once(json.loads(status))


def test_no_binary_looks_for_libraries_in_the_current_folder(prefix):
    for binary in (prefix / "bin/shoal", BUILD / "shoal"):
        for folders in re.findall(r"runpath: \[(.*)\]", printed_by("readelf", "-d", binary)):
            assert all(folder.startswith(("/", "$ORIGIN")) for folder in folders.split(":"))


def test_the_systems_openssl_is_loaded_before_the_one_in_arrow(installed):
    module = (ROOT / "python/shoal").glob("_native.*.so")
    for binary in (installed / "bin/shoal", installed / "lib/libshoal.so", *module):
        needed = re.findall(r"NEEDED.*\[lib(\w+)", printed_by("readelf", "-d", binary))
        assert needed[:2] == ["ssl", "crypto"]


def test_the_notices_come_with_it(prefix):
    notices = prefix / "share/doc/shoal"
    assert re.search(r"Copyright:.*Chart\.js", (notices / "copyright").read_text())
    assert "Apache License" in (notices / "LICENSE").read_text()
    assert "Apache Arrow" in (notices / "arrow/NOTICE.txt").read_text()
    assert "librdkafka" in (notices / "librdkafka/LICENSE").read_text()


def test_bash_can_complete_it(prefix):
    script = prefix / "share/bash-completion/completions/shoal"
    assert printed_by("bash", "-c", 'source "$0" && complete -p shoal', script)


def providers(names):
    """Installed packages, by their own names or by virtual ones."""
    for line in printed_by("dpkg-query", "-Wf", "${Package} ${Provides}\n").splitlines():
        if set(line.replace(",", " ").split()) & set(names):
            yield line.split()[0]


def test_the_package_depends_on_every_library_that_it_does_not_carry(deb, unpacked):
    carried = [unpacked / "bin/shoal", *(unpacked / "lib").rglob("*.so.*")]
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", printed_by("readelf", "-d", *carried)))
    depends = re.findall(r"(?:^|, )([^\s,]+)", printed_by("dpkg-deb", "--field", deb, "Depends"))
    provided = re.findall(r"[^/\n]+$", printed_by("dpkg", "-L", *providers(depends)), re.M)
    assert needed > {"libc.so.6"}
    assert needed - {file.name for file in carried} <= set(provided)
