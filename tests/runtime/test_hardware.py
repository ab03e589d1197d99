import os

import psutil
import pytest

from graphmill.hardware import cpu_quota, memory_limit

V2 = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
V1 = "31 23 0:27 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"


def machine(root, cgroup, mounts, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": cgroup, "proc/self/mountinfo": mounts}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def v1_files(quota):
    return {"cpu,cpuacct/cpu.cfs_quota_us": f"{quota}\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("cgroup", "mounts", "files", "cores"),
    [
        ("", "", {}, 64),
        ("0::/\n", V2, {"cpu.max": "max 100000\n"}, 64),
        ("0::/\n", V2, {"cpu.max": "450000 100000\n"}, 4),
        ("0::/\n", V2, {"cpu.max": "20000 100000\n"}, 1),
        ("0::/\n", V2, {"cpu.max": "12800000 100000\n"}, 64),
        ("0::/pod/app\n", V2, {"pod/cpu.max": "300000 100000", "pod/app/cpu.max": "800000 100000"}, 3),
        ("0::/pod/app\n", V2, {"other/cpu.max": "100000 100000", "pod/app/cpu.max": "400000 50000"}, 8),
        ("3:cpu,cpuacct:/docker/abc\n0::/\n", V1, v1_files(200000), 2),
        ("3:cpu,cpuacct:/docker/abc\n0::/\n", V1, v1_files(-1), 64),
    ],
)
def test_cpu_quota(tmp_path, monkeypatch, cgroup, mounts, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    assert cpu_quota(machine(tmp_path, cgroup, mounts, files)) == cores


def test_cpu_quota_follows_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert cpu_quota() == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize(("text", "limit"), [("1000000\n", 1000000), ("max\n", psutil.virtual_memory().total)])
def test_memory_limit(tmp_path, text, limit):
    assert memory_limit(machine(tmp_path, "0::/app\n", V2, {"app/memory.max": text})) == limit
