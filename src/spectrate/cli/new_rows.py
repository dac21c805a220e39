"""A file's rows as a saved model takes them: its columns, read as they were spelt in training."""

import argparse
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from spectrate.arrays import Matrix
from spectrate.cli.advice import tell
from spectrate.cli.options import add_file_arguments, open_file
from spectrate.encoding import Encoding
from spectrate.encoding.codes import is_unmistakable, missing_codes
from spectrate.errors import InputError
from spectrate.estimators.fitted import Fitted
from spectrate.model.feed import Tally
from spectrate.progress import progress
from spectrate.reading import FileTable
from spectrate.reading.damage import refusing_damage
from spectrate.reading.names import column, find_name, match_columns
from spectrate.spelling import Spelling, fold, listed, quoted

_BATCH_CELLS = 4_000_000


@dataclass(frozen=True)
class NewRows:
    """`features` has the model's names, and `sources` gives the table's name for each.

    Use this `fitted` on them: it takes values, where the saved one would look for their units.
    """

    table: FileTable
    fitted: Fitted
    features: pl.LazyFrame
    sources: dict[str, str]
    dropped: list[str]

    @cached_property
    def count(self) -> int:
        return int(self.features.select(pl.len()).collect().item())

    def batches(self, title: str, n_answers: int = 1) -> Iterator[pl.DataFrame]:
        """Of bounded size, even with so many answers for each row."""
        size = max(1, _BATCH_CELLS // max(len(self.features.collect_schema()), n_answers))
        starts = progress(range(0, self.count, size), title)
        return (self.features.slice(start, size).collect() for start in starts)

    def encoded_batches(self, title: str) -> Iterator[Matrix]:
        """After the last, the user is told what was odd about them."""
        tally: Tally = Counter()
        for batch in self.batches(title):
            rows, counts = encoded(self.fitted, batch)
            tally.update(counts)
            yield rows
        self.tell_faults(tally)

    def tell_faults(self, tally: Tally) -> None:
        if feed := self.fitted.feed:
            tell(*(f"note: {fault}" for fault in feed.faults(tally, self.count, every_unseen=True)))

    @property
    def parsed(self) -> pl.LazyFrame:
        """The features that say all that their cells do, under the table's names."""
        zoned = [name for name, spelling in self.table.spellings.items() if spelling.zone]
        kept = {name: source for name, source in self.sources.items() if source not in zoned}
        return self.features.select(column(name).alias(source) for name, source in kept.items())


def add_model_and_file(parser: argparse.ArgumentParser, metavar: str = "FILE") -> None:
    saved = "a model saved by `spectrate fit` or from Python"
    parser.add_argument("model", metavar="MODEL", help=saved)
    add_file_arguments(parser, metavar)


def encoded(fitted: Fitted, batch: pl.DataFrame) -> tuple[Matrix, Tally]:
    """A batch of `NewRows.features` as the model takes it, and what is odd about it."""
    kernel, feed = fitted.kernel, fitted.feed
    rows = kernel.encode(batch if kernel.encoding else batch.to_numpy(), "the model")
    return rows, feed.tally(rows) if feed else Counter()


@refusing_damage()
def read_new_rows(
    arguments: argparse.Namespace,
    fitted: Fitted,
    apart: Callable[[FileTable], Collection[str]] = lambda _: (),
) -> NewRows:
    """Read the file that `add_file_arguments` describe, and tell the user what was assumed.

    `apart` names the table's columns that are no features, though they are not dropped.
    """
    table = open_file(arguments)
    dropped = [find_name(name, table.names) for name in arguments.drop]
    others = {*dropped, *apart(table)}
    names = [name for name in table.features if name not in others]
    if (encoding := fitted.kernel.encoding) is None:
        features = _by_position(table, names, fitted.kernel.n_features)
        sources = dict(zip(names, names, strict=True))
    else:
        features, sources = _by_name(table, names, encoding)
        read = {name: table.spellings.get(source, Spelling()) for name, source in sources.items()}
        spellings = {
            name: Spelling(read[name].kind, missing=_new_codes(table, features, name, known))
            for name, known in encoding.spellings.items()
        }
        fitted = respelt(fitted, spellings)
    tell(*table.notes)
    return NewRows(table, fitted, features, sources, dropped)


def respelt(fitted: Fitted, spellings: Mapping[str, Spelling]) -> Fitted:
    """The same model, for columns that are spelt so."""
    assert fitted.kernel.encoding is not None
    encoding = fitted.kernel.encoding.respelt(spellings)
    models = (replace(m, kernel=replace(m.kernel, encoding=encoding)) for m in fitted.models)
    return replace(fitted, models=tuple(models))


def _by_name(
    table: FileTable, names: list[str], encoding: Encoding
) -> tuple[pl.LazyFrame, dict[str, str]]:
    sources = match_columns(
        encoding.inputs, encoding.required, names, table.names, table.has_header
    )
    if any(not table.has_header and name != source for name, source in sources.items()):
        tell("The file has no header, so its columns are taken as the model's features, in order.")
    spellings, table.labels = encoding.spellings, set(map(fold, encoding.labels))
    features = table.typed({source: spellings[name] for name, source in sources.items()})
    return features.rename({source: name for name, source in sources.items()}), sources


def _by_position(table: FileTable, names: list[str], width: int) -> pl.LazyFrame:
    if len(names) != width:
        raise InputError(
            f"the model was fitted on {width} unnamed columns, and the file has {len(names)}: "
            "give it those alone, in order (--drop leaves one out)"
        )
    return table.typed(dict.fromkeys(names, Spelling("number"))).cast(pl.Float64)


def _new_codes(
    table: FileTable, features: pl.LazyFrame, name: str, known: Spelling
) -> tuple[str, ...]:
    """Codes such as -9999 that a column of numbers did not have in training."""
    if known.kind != "number":
        return ()
    values = features.select(column(name).cast(pl.Float64, strict=False)).collect().to_series()
    found = missing_codes(values.drop_nulls().drop_nans().to_numpy())
    codes = [code for code in found if is_unmistakable(code) and code not in known.missing]
    table.notes += [f"Took {listed(codes)} in {quoted(name)} for a gap."] if codes else []
    return tuple(codes)
