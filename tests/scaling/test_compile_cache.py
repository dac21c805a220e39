"""An upgrade must not leave loops compiled from the old helpers, and no fit needs the cache."""

import ast
import errno
import os
import subprocess
import sys
from importlib.resources import files

import pytest

from spectrate.backends import jit


def test_a_changed_helper_is_compiled_again(tmp_path, monkeypatch):
    def loaded_from_disk(helper):
        def loop(x):
            return x + 1

        (tmp_path / "helper.py").write_text(helper)
        compiled = jit.compiled(loop)
        assert compiled(1) == 2
        return bool(compiled.stats.cache_hits)

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "files", lambda _: tmp_path)
    monkeypatch.setattr(jit, "_INLINED_FILES", ["helper.py"])
    monkeypatch.setattr(jit, "_inlined_checksum", jit._inlined_checksum.__wrapped__)
    assert list(map(loaded_from_disk, ["old", "old", "new"])) == [False, True, False]


def test_every_file_that_the_loops_draw_on_is_watched():
    for name in ["backends/loops.py", "backends/gradient_loop.py", *jit._INLINED_FILES]:
        tree = ast.parse((files("spectrate") / name).read_text("utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("spectrate."):
                source = "/".join(node.module.split(".")[1:]) + ".py"
                assert source in ("arrays.py", *jit._INLINED_FILES)  # That holds only type names.


@pytest.mark.parametrize("step", ["_load_index", "_save_index", "_save_data"])
def test_a_loop_runs_though_its_cache_fails(step, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def loop(x):
        return x + 1

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(f"numba.core.caching.IndexDataCacheFile.{step}", fail)
    assert jit.compiled(loop)(1) == 2


def test_a_fit_runs_with_the_compiler_off():
    program = """
import numpy as np, spectrate as sr
X = np.linspace(0, 3, 12)[:, None]
model = sr.AutoKernelRidge("matern32").fit(X, np.sin(X[:, 0]))
print(model.predict([[1.0]])[0])
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment)
    assert float(printed) == pytest.approx(0.841, abs=0.01)
