import uuid
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer

import spectrate as sr
from spectrate.encoding import Encoding, terms
from spectrate.fitting.inputs import read_inputs
from spectrate.fitting.settings import Settings
from spectrate.fitting.sparse_ridge import Scan, SparseRidge
from spectrate.fitting.streaming import read_source, source_of

SETTINGS = Settings.of(sr.AutoKernelRidge().get_params())
_rng = np.random.default_rng(0)
WORDS = np.array(["".join(_rng.choice(list("aaaeeeeiioousttnnrlmkdbgpvw"), 6)) for _ in range(500)])
HAN = np.array([chr(0x4E00 + k) for k in range(500)])


def reviews(n, seed=0, words=WORDS, space=" "):
    """Filler around one of four words, two of which add 2 to the target."""
    rng = np.random.default_rng(seed)
    chosen, x = rng.integers(4, len(words), (n, 6)), rng.normal(size=n)
    chosen[:, 3] = rng.integers(4, size=n)
    X = pl.DataFrame({"note": [space.join(words[row]) for row in chosen], "x": x})
    return X, x + 2 * (chosen[:, 3] < 2) + 0.1 * rng.normal(size=n)


def quick():
    return sr.AutoKernelRidge("rbf", length_scale=3)


@pytest.fixture(scope="module")
def model():
    return sr.AutoKernelRidge().fit(*reviews(200))


def _letters(alphabet, length):
    return ["".join(_rng.choice(list(alphabet), length)) for _ in range(60)]


@pytest.mark.filterwarnings("ignore::spectrate.IgnoredColumnWarning")
@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("ignored", [str(uuid.UUID(bytes=_rng.bytes(16))) for _ in range(60)]),
        ("ignored", [f"customer no. {k}" for k in range(60)]),
        ("ignored", [f"订单{k}" for k in range(60)]),
        ("ignored", [f"user{k}@example.com" for k in range(60)]),
        ("ignored", ["REF-" + code for code in _letters("ABCDEFGHIJKLMNOPQRSTUVWXYZ", 6)]),
        ("ignored", _letters("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", 8)),
        ("category", [f"store {k % 40}" for k in range(60)]),
        ("category", [f"{WORDS[k % 40]} county" for k in range(400)]),
        ("text", list(WORDS[:60])),
        ("text", [f"{WORDS[k]} {WORDS[k + 1]}".title() for k in range(12)]),
        ("text", [f"{k} {WORDS[k % 9]} Street" for k in range(60)]),
        ("text", [f"{HAN[k]}{HAN[k + 7]}{k}{HAN[k + 9]}" for k in range(60)]),
        ("text", [" ".join(WORDS[k % 40 :][:8]) for k in range(400)]),
        ("text", [f"{WORDS[k]} {WORDS[k + 1]}" if k % 4 == 0 else "" for k in range(200)]),
    ],
)
def test_words_are_told_from_codes_and_levels(kind, values):
    for frame in (pl.DataFrame({"a": values}), pd.DataFrame({"a": values})):
        assert Encoding.learn(frame).kinds == {"a": kind}


def test_tf_idf_is_scikit_learns():
    texts = reviews(30)[0]["note"] + " " + reviews(30)[0]["note"].str.head(6)
    counts = terms.term_counts(texts, with_pieces=False)
    ours = terms.tf_idf(counts, *terms.commonest_terms(counts, 10**6))
    theirs = TfidfVectorizer(
        token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True, smooth_idf=False
    ).fit_transform(f"^ {text} $" for text in texts)
    assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-6)


def test_hashes_stay_those_of_saved_models():
    texts = terms.plain_texts(["Ｏk\n 好"])
    assert texts.to_list() == ["ok 好"]
    assert terms.keys_of(texts).tolist() == [-4411226010539488634]
    assert terms.term_counts(texts, with_pieces=True).indices.sum() == 25255709


def test_the_ridge_is_a_dense_one():
    rng = np.random.default_rng(0)
    counts = terms.term_counts(reviews(40)[0]["note"], with_pieces=True)
    design = terms.tf_idf(counts, *terms.commonest_terms(counts, 300))
    Y, weights, rows = rng.normal(size=(40, 2)), rng.uniform(0.5, 2, 40), np.arange(40) % 4 > 0
    A = design.toarray()
    weighted = A.T * (weights * rows)
    expected = np.linalg.solve(weighted @ A + np.eye(A.shape[1]), weighted @ Y)
    assert_allclose(SparseRidge(design, Y, weights).solve(1, rows), expected, atol=0.01)


def test_words_are_learned_as_one_input(model):
    X, y = reviews(300, seed=1)
    error = np.mean((model.predict(X) - y) ** 2)
    assert error < 0.15
    assert 0.5 < model.validation_mse_ / error < 3
    assert_allclose(model.feature_importances_, [0.5, 0.5], atol=0.15)


def test_a_script_without_spaces():
    fitted = quick().fit(*reviews(200, words=HAN, space=""))
    assert fitted.score(*reviews(200, 1, words=HAN, space="")) > 0.85


def test_each_class_gets_a_score():
    def classes(X):
        return X["note"].str.split(" ").list.get(3)

    X, new = reviews(150)[0], reviews(100, seed=1)[0]
    fitted = sr.AutoKernelRidgeClassifier("rbf", length_scale=3).fit(X, classes(X))
    assert fitted.score(new, classes(new)) > 0.95


def test_any_new_text_is_ordinary(model):
    odd = ["", " ".join([WORDS[0]] * 5000), "?!", "नमस्ते दुनिया", "7"]
    X = pl.DataFrame({"note": odd[1:] * 10, "x": 0.0})
    with warnings.catch_warnings(action="error"):
        assert np.isfinite(model.predict_interval(X)).all()
        assert model.predict(pd.DataFrame({"note": [7], "x": 0.0})) == pytest.approx(
            model.predict(X)[3]
        )
    for gap in (None, odd[0], np.nan, "NA"):
        with pytest.warns(sr.FeedWarning, match="'note' is newly empty"):
            assert abs(model.predict(pd.DataFrame({"note": [gap] * 30, "x": 0.0}))[0] - 1) < 1.2


def test_repeated_texts_are_levels_too_and_gaps_are_flagged():
    X, y = reviews(100)
    X = X.with_columns(note=pl.when(pl.int_range(100) >= 10).then("note"))
    X, y = pl.concat([X, X.with_columns(pl.col("x") + 1)]), np.append(y, y + 1)
    fitted = quick().fit(X, y)
    parts = ("note (score 1)", "note (length)", "note (missing)", "x", "note")
    assert fitted.encoding_.names == parts
    with warnings.catch_warnings(action="error"):
        assert fitted.score(*reviews(100, seed=1)) > 0.7


def test_a_saved_model_predicts_alike_however_text_is_spelt(model, tmp_path):
    X = pl.concat([reviews(200)[0][:5], reviews(5, seed=1)[0]])
    model.save(tmp_path / "model")
    loud = X.with_columns(pl.col("note").str.to_uppercase().str.replace_all(" ", " \n"))
    loud = pd.DataFrame(loud.to_dict(as_series=False))
    assert_array_equal(sr.load(tmp_path / "model").predict(loud), model.predict(X))
    assert (tmp_path / "model").stat().st_size < 300_000


def _scores(X, y, **roles):
    return read_inputs(SETTINGS, X, y, **roles).sample.X[:, 0]


@pytest.mark.parametrize("partner", ["self", "copy", "near copy", "group", "time"])
def test_no_score_knows_its_own_units_targets(partner, monkeypatch):
    monkeypatch.setattr("spectrate.fitting.sparse_ridge.SCAN", Scan(alphas=(1,)))
    X, y = reviews(100)
    notes = (X["note"] + " " + reviews(100, seed=1)[0]["note"]).to_list()
    notes[1] = {"copy": notes[0].upper(), "near copy": notes[0] + " too"}.get(partner, notes[1])
    rows = np.arange(100)
    roles = {"group": {"groups": rows // 2}, "time": {"time": -rows}}.get(partner, {})
    changed = rows < {"self": 1, "time": 20}.get(partner, 2)
    X = pl.DataFrame({"note": notes})
    # Either change keeps the spread, which is all that the rows give to their own scores.
    other = y.copy()
    other[changed] = y[changed][::-1] if partner == "time" else 2 * y.mean() - y[changed]
    before, after = _scores(X, y, **roles), _scores(X, other, **roles)
    moved = np.abs(after - before)
    if partner == "time":
        assert moved.max() < 1e-3
    else:
        assert moved[changed].max() < 0.1 * moved.max()


def test_words_that_multiply_a_count_are_learned_on_its_logarithm():
    X, y = reviews(300)
    counts = np.random.default_rng(0).poisson(np.exp(2 * y - 2))
    assert np.corrcoef(_scores(X, counts), y - X["x"].to_numpy())[0, 1] > 0.85


def test_one_slip_in_the_target_does_not_spoil_the_scores():
    X, y = reviews(200)
    assert np.corrcoef(_scores(X, y), _scores(X, np.append(1e6, y[1:])))[0, 1] > 0.8


@pytest.mark.parametrize("groups", [None, "shop"])
def test_streamed_rows_are_scored_as_their_sample_is(groups, monkeypatch):
    monkeypatch.setattr("spectrate.fitting.streaming.rows_in_memory", lambda *_: 200)
    X, y = reviews(600)
    table = X.with_columns(y=y, **({groups: np.arange(600) // 3} if groups else {}))
    inputs = read_source(SETTINGS, source_of(table.lazy(), "y", None, groups))
    streamed = np.vstack([block.X for block in inputs.rows.read()])
    assert_array_equal(streamed[inputs.sample.origins], inputs.sample.X)
    assert np.corrcoef(streamed[:, 0], y - X["x"].to_numpy())[0, 1] > 0.9
