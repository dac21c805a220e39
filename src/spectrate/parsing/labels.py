"""Which spellings of a category are one label, and which are gaps."""

import polars as pl

from spectrate.spelling import NO_LABEL


def usual_labels(cells: pl.Series, rows: pl.Series) -> pl.Series:
    """Distinct `cells` in the commonest of the spellings that differ in spacing or letter case."""
    labels = cells.str.normalize("NFC").str.replace_all(r"[\s\x00]+", " ").str.strip_chars()
    words = labels.filter(~labels.is_in(NO_LABEL))
    # Among country codes, NA is Namibia.
    among_codes = 2 * words.str.contains("^[A-Z]{2}$").sum() > len(words)
    gaps = NO_LABEL - {"NA"} if among_codes else NO_LABEL
    if labels.str.to_lowercase().is_unique().all():
        return labels.set(labels.is_in(gaps), None)
    label, total = pl.col("label"), pl.col("rows").sum()
    table = pl.DataFrame({"label": labels, "rows": rows})
    table = table.with_columns(count=total.over(label), folded=label.str.to_lowercase())
    usual = label.sort_by("count", label, descending=[True, False]).first().over("folded")
    # Case is all that tells Aa from aa, so short labels keep it unless it is rare.
    meant = (label.str.len_chars() <= 2) & (5 * pl.col("count") > total.over("folded"))
    usual = pl.when(meant).then(label).otherwise(usual)
    return table.select(pl.when(~label.is_in(gaps)).then(usual)).to_series()
