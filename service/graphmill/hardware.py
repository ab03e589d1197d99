"""How much of the machine this process may use. A container's share is often far below the host's. No torch."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

ROOT = Path("/")


def cpu_quota(root: Path = ROOT) -> int:
    """Whole cores, by affinity and by cgroup quota. Rounded down: one thread too many gets them all throttled."""
    cores = len(os.sched_getaffinity(0))
    for folder in _cgroup_folders("cpu", root):
        match _numbers(folder / "cpu.max") or _numbers(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"):
            case [quota, period]:
                cores = min(cores, quota // period)
    return max(cores, 1)


def memory_limit(root: Path = ROOT) -> int:
    """Bytes, by the machine's size and by cgroup limit."""
    limits = [math.prod(map(os.sysconf, ["SC_PHYS_PAGES", "SC_PAGE_SIZE"]))]
    for folder in _cgroup_folders("memory", root):
        limits += _numbers(folder / "memory.max", folder / "memory.limit_in_bytes")
    return min(limits)


def processor_features() -> str:
    """Code compiled for one list of features may not run under another."""
    lines = _text(ROOT / "proc/cpuinfo").splitlines()
    return next((line for line in lines if line.startswith(("flags", "Features"))), "")


def _numbers(*files: Path) -> list[int]:
    """Leaves out "max" and -1, which mean no limit."""
    return [int(word) for file in files for word in _text(file).split() if word.isdigit()]


def _text(file: Path) -> str:
    return file.read_text(errors="replace") if file.is_file() else ""


def _cgroup_folders(controller: str, root: Path) -> Iterator[Path]:
    """This process's group and those above it, as far as they are mounted, under cgroup v1 and v2."""
    groups: dict[str, PurePosixPath] = {}
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        groups |= dict.fromkeys(controllers.split(","), PurePosixPath(path))
    for line in _text(root / "proc/self/mountinfo").splitlines():
        _, _, _, top, mount_point, *_, kind, _, options = line.split(" ")
        if kind == "cgroup2" or (kind == "cgroup" and controller in options.split(",")):
            group = groups.get("" if kind == "cgroup2" else controller, PurePosixPath(top))
            below = group.relative_to(top) if group.is_relative_to(top) else PurePosixPath()
            yield from (root / mount_point.lstrip("/") / each for each in (below, *below.parents))
