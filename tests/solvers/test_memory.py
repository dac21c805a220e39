import pytest

from spectrate.solvers import memory
from spectrate.solvers.cgroups import headroom

V2 = "30 24 0:26 {top} {mount} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = "35 25 0:31 {top} {mount} rw,nosuid shared:15 - cgroup cgroup rw,memory"
UNLIMITED = str(2**63 - 4096)


@pytest.mark.parametrize(
    ("mount", "top", "membership", "files", "left"),
    [
        (V2, "/", "0::/", {"memory.max": "900"}, 800),
        (V2, "/", "0::/job/a:b", {"job/a:b/memory.max": "500", "job/memory.max": "max"}, 400),
        (V2, "/", "0::/job/step", {"job/step/memory.max": "900", "job/memory.high": "300"}, 200),
        (V2, "/", "0::/job", {"other/memory.max": "200", "job/memory.max": "max"}, None),
        (
            V2,
            "/",
            "0::/job/step",
            {"job/memory.max": "900", "job/memory.stat": "anon 500\nfile 350\nshmem 50"},
            350,
        ),
        (
            V1,
            "/",
            "5:cpu,cpuacct:/\n4:memory:/slurm/job\n0::/",
            {"slurm/job/memory.limit_in_bytes": UNLIMITED, "slurm/memory.limit_in_bytes": "700"},
            600,
        ),
        (V1, "/docker/1", "4:memory:/docker/1/app", {"app/memory.limit_in_bytes": "600"}, 500),
        (V1, "/docker/1", "4:memory:/", {"memory.limit_in_bytes": "50"}, 0),
    ],
)
def test_the_tightest_group_above_a_process_binds(tmp_path, mount, top, membership, files, left):
    mounts = ["22 1 8:1 / / rw - ext4 /dev/sda1 rw", mount.format(top=top, mount=tmp_path / "sys")]
    files = {f"sys/{name}": text for name, text in files.items()}
    for name, text in (files | {"cgroup": membership, "mountinfo": "\n".join(mounts)}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert min(headroom(100, tmp_path), default=None) == left


def test_a_system_without_groups_has_no_limit(tmp_path):
    assert not list(headroom(100, tmp_path))


def test_automatic_memory_keeps_within_the_limits(monkeypatch):
    monkeypatch.setattr(memory, "headroom", lambda own_use: [5000, 1000])
    assert memory._available_in.__wrapped__(0) == 800
