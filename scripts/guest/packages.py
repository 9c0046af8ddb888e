"""Debian's packages for any architecture, through an apt whose state is apart from the host's."""
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import GuestError, output_of
from .architectures import Architecture
from .cache import CACHE, cached, locked

RELEASE = "bookworm"
BACKPORTS = f"{RELEASE}-backports"
# Where the newest kernel and the newest perf are.
NEWEST = "trixie-backports"
# The coming release, which has no backports yet.
TESTING = "forky"

RECHECK_SECONDS = 24 * 60 * 60

SOURCE = "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org"
SOURCES = """\
{source}/debian {codename} main
{source}/debian-security {codename}-security main
"""
BACKPORTS_SOURCE = "{source}/debian {codename}-backports main\n"

# The host's proxy settings still apply. Its hooks do not, since they act on the host.
SETTINGS = """\
#clear APT::Update;
#clear APT::Architectures;
#clear APT::Default-Release;
APT::Architecture "{arch}";
APT::Architectures {{ "{arch}"; }};
APT::Install-Recommends "false";
APT::Update::Error-Mode "any";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::Cache "{state}";
Dir::Cache::pkgcache "packages.bin";
Dir::State "{state}";
Dir::State::status "{state}/status";
Dir::Etc::SourceList "{state}/sources.list";
Dir::Etc::SourceParts "/dev/null";
Dir::Etc::Preferences "/dev/null";
Dir::Etc::PreferencesParts "/dev/null";
"""


class Apt:
    def __init__(self, arch: Architecture, codename: str, state: Path) -> None:
        self.archives = state / "archives"
        self.settings = state / "apt.conf"
        for folder in (self.archives, state / "lists"):
            (folder / "partial").mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        sources = SOURCES + (BACKPORTS_SOURCE if codename != TESTING else "")
        (state / "sources.list").write_text(sources.format(source=SOURCE, codename=codename))
        self.settings.write_text(SETTINGS.format(arch=arch.debian, state=state))
        self.get("update")

    def get(self, *arguments: str) -> str:
        return output_of("apt-get", "-c", self.settings, "-qy", *arguments)

    def names(self, prefix: str) -> list[str]:
        return output_of("apt-cache", "-c", self.settings, "pkgnames", prefix).split()

    def version(self, name: str, release: str) -> str:
        record = output_of("apt-cache", "-c", self.settings, "show", f"{name}/{release}")
        return str(re.findall(r"^Version: (\S+)", record, re.M)[0])

    def download(self, names: Sequence[str], release: str = RELEASE) -> dict[str, Path]:
        """The archives of these packages and of all that they depend on, by package name."""
        request = ["install", *names] + (["-t", release] if release != RELEASE else [])
        plan = re.findall(r"^Inst (\S+) \((\S+) .*?\[(\w+)\]\)", self.get("-s", *request), re.M)
        self.get("--download-only", *request)
        return {name: self.archives / f"{name}_{version.replace(':', '%3a')}_{arch}.deb"
                for name, version, arch in plan}


@contextmanager
def apt_for(arch: Architecture, release: str = RELEASE) -> Iterator[Apt]:
    codename = release.removesuffix("-backports")
    state = CACHE / f"apt-{codename}-{arch.name}"
    with locked(state):
        yield Apt(arch, codename, state)


def newest_version(arch: Architecture, name: str) -> str:
    """A package's version in NEWEST. The answer serves for a day, and for longer when offline."""
    answer = CACHE / f"version-{name}-{arch.name}"
    with locked(answer):
        if not answer.exists() or time.time() - answer.stat().st_mtime > RECHECK_SECONDS:
            try:
                with apt_for(arch, NEWEST) as apt:
                    answer.write_text(apt.version(name, NEWEST))
            except GuestError:
                if not answer.exists():
                    raise
        return answer.read_text()


def unpack(archive: Path, root: Path) -> None:
    output_of("dpkg-deb", "--extract", archive, root)


def confine_links(root: Path) -> None:
    """Makes absolute links relative, or they would lead to the host's files."""
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


def unpacked(name: str, arch: Architecture, names: Sequence[str], release: str = RELEASE) -> Path:
    """A folder with the files of these packages and their dependencies."""
    def fill(root: Path) -> None:
        with apt_for(arch, release) as apt:
            archives = apt.download(names, release)
        for archive in archives.values():
            unpack(archive, root)
        confine_links(root)

    versions = [newest_version(arch, package) for package in names if release == NEWEST]
    return cached(f"{name}-{arch.name}", (names, release, *versions), fill)
