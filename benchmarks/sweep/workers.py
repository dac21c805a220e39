"""Jobs on two Dask workers of one thread, against the same jobs on arrays in this process."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import spectrate as sr
from benchmarks.harness import Row, timed
from benchmarks.sweep.cases import PICKS, answers, warm_up
from benchmarks.sweep.cells import FEATURES, cost, generated

ROWS, PILOT_ROWS, CENTRES = 100_000, 300, 500


def run(_data: Path) -> Iterator[Row]:
    if not find_spec("distributed"):
        return
    import dask
    import dask.array as da

    from benchmarks.local_cluster import local_cluster

    warm_up()
    arrays = generated(ROWS)
    with local_cluster(2):
        spread = dask.persist(*(da.from_array(each, ROWS // 4) for each in arrays))
        for name, job in jobs(*arrays).items():
            # The first run on a worker imports the library, and the first of a model calibrates it.
            dask.compute(job(*(each[:: ROWS // PILOT_ROWS] for each in spread)))
            seconds, _ = timed(lambda job=job: dask.compute(job(*spread)))
            yield cost(f"Dask, {name}", "an array's", seconds, timed(partial(job, *arrays))[0], 2)


def jobs(X, y):
    stated = sr.AutoKernelRidge("rbf", FEATURES**0.5, 0.1, n_centers=CENTRES)
    model = sr.AutoKernelRidge().fit(X[:PILOT_ROWS], y[:PILOT_ROWS])
    classifier = sr.AutoKernelRidgeClassifier().fit(X[:PILOT_ROWS], y[:PILOT_ROWS] > 0)
    methods = answers(model) | answers(classifier)
    methods["next_rows"] = lambda X: model.next_rows(X, PICKS)
    return {
        f"fit {ROWS:,} rows on {CENTRES} centres": lambda X, y: stated.fit(X, y).alpha_,
        "score": model.score,
        **{name: lambda X, _, method=method: method(X) for name, method in methods.items()},
    }
