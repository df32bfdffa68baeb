"""The rows of an ARFF file, checked against its header."""

import numpy as np
import polars as pl

from setaccio.files.contents import Block, refuse
from setaccio.files.errors import DataError
from setaccio.files.formats.arff.header import BITS, QUOTED, Header, unquote
from setaccio.files.formats.lines import Tokens
from setaccio.files.words import distinct, each_column, factorize

_UNDECLARED = "is not among the attribute's declared values"


def dense(rows: pl.Series, lines: np.ndarray, header: Header) -> Block:
    names = list(header.columns)
    if len(names) > 1 and not rows.str.contains(",", literal=True).any():  # Weka takes tabs too
        rows = rows.str.extract_all(rf"{QUOTED}|\S+").list.join(",")
    tokens = Tokens(_split(rows.str.strip_suffix(",")), lines)
    if (is_ragged := tokens.counts != len(names)).any():
        row = int(is_ragged.argmax())
        found = int(tokens.counts[row])
        problem = f"the row has {found:,} values, and the header {len(names):,} attributes"
        column = names[found] if found < len(names) else len(names) + 1
        raise DataError(problem, int(lines[row]), column)
    by_column = np.arange(len(tokens.flat), dtype=np.uint32).reshape(-1, len(names)).T
    return Block(
        _table(_values(tokens.flat).gather(by_column.ravel()), names, lines, header), lines
    )


def sparse(rows: pl.Series, lines: np.ndarray, header: Header, features: list[str]) -> Block:
    """`features` as a matrix, if there are any, and the other attributes as cells."""
    tokens, indices, values = _entries(rows, lines, header)
    names, chosen = list(header.columns), set(features)
    is_feature = np.array([name in chosen for name in names])
    places = (np.where(is_feature, is_feature.cumsum(), (~is_feature).cumsum()) - 1)[indices]
    in_matrix = is_feature[indices]
    entries = np.flatnonzero(~in_matrix)
    spots = places[entries], tokens.starts.searchsorted(entries, side="right") - 1
    apart = [name for name in names if name not in chosen]
    cells = _spread(values.gather(entries), spots, apart, lines, header)
    if not features:
        return Block(cells, lines)
    numbers = values.cast(pl.Float64, strict=False).to_numpy()
    is_bit = np.array([name in header.choices for name in names])[indices]
    is_bad = np.where(is_bit, (numbers != 0) & (numbers != 1), ~np.isfinite(numbers))
    if (is_bad := is_bad & in_matrix & values.is_not_null().to_numpy()).any():
        place = int(is_bad.argmax())
        problem = _UNDECLARED if is_bit[place] else "is not a finite number"
        raise tokens.error(place, problem, names[indices[place]])
    matrix = tokens.matrix(np.where(in_matrix, numbers, 0), places * in_matrix, len(features))
    return Block(cells, lines, matrix)


def _split(rows: pl.Series) -> pl.Series:
    """Each row's fields, with any quotes still on."""
    if not rows.str.contains(r"""['"]""").any():
        return rows.str.split(",")
    fields = rows.str.split(",")
    # Cut at every comma, a quoted value with one inside would leave a quote open.
    pieces = fields.explode(keep_nulls=False).unique()
    if pieces.str.contains(rf"""^\s*(?:\d+\s+)?(?:{QUOTED})\s*$|^[^'"]*$""").all():
        return fields
    return (rows + ",").str.extract_all(rf"(?:\s*(?:\d+\s+)?(?:{QUOTED})\s*|[^,]*),")


def _values(tokens: pl.Series) -> pl.Series:
    """Fields as they are meant. A bare question mark is a gap; a quoted one is a value."""
    odd = distinct(tokens.filter(tokens.str.contains(r"""^[\s'"?]|[\s,]$""")))
    if not odd:
        return tokens
    stripped = (token.removesuffix(",").strip() for token in odd)
    return tokens.replace(
        odd, pl.Series([None if t == "?" else unquote(t) for t in stripped], dtype=pl.String)
    )


def _table(values: pl.Series, names: list[str], lines: np.ndarray, header: Header) -> pl.DataFrame:
    """The columns that lie end to end in `values`."""
    height = len(lines)
    columns = [values.slice(height * n, height).alias(name) for n, name in enumerate(names)]
    nominal = [column for column in columns if column.name in header.choices]
    for column, seen in zip(nominal, each_column(distinct, nominal), strict=True):
        if not set(seen) <= set(choices := header.choices[column.name]):
            refuse(~column.is_in(choices), column, lines, _UNDECLARED)
    return pl.DataFrame(columns)


def _entries(
    rows: pl.Series, lines: np.ndarray, header: Header
) -> tuple[Tokens, np.ndarray, pl.Series]:
    """The index and value of each entry. A dense row among sparse ones has an entry for each."""
    width = len(header.columns)
    is_sparse = rows.str.starts_with("{")
    refuse(is_sparse & ~rows.str.ends_with("}"), rows.alias(""), lines, "has no closing brace")
    inner = rows.str.strip_prefix("{").str.strip_suffix("}").str.strip_chars(" \t,")
    fields = _split(inner.replace("", None))
    if not is_sparse.all():
        whole = (~is_sparse).arg_true()
        dense(rows[whole], lines[whole.to_numpy()], header)
        entry = pl.int_range(pl.len()).cast(pl.String) + " " + pl.element()
        fields = fields.zip_with(is_sparse, fields.list.eval(entry))
    tokens = Tokens(fields, lines)
    entries, codes = factorize(tokens.flat)
    index, value = (
        pl.Series(entries, dtype=pl.String)
        .str.extract_groups(r"^\s*([0-9]{1,9})\s+(\S.*)")
        .struct.unnest()
    )
    indices = index.cast(pl.Int32).fill_null(width).to_numpy()[codes]
    if indices.max(initial=0) >= width:
        problem = f"is not an index from 0 to {width - 1:,} and a value"
        raise tokens.error(int((indices >= width).argmax()), problem)
    tokens.check_rising(indices)
    return tokens, indices, _values(value).gather(codes)


def _spread(
    values: pl.Series,
    spots: tuple[np.ndarray, np.ndarray],
    names: list[str],
    lines: np.ndarray,
    header: Header,
) -> pl.DataFrame:
    """Columns with `values` at their `spots` (column, row), and defaults elsewhere."""
    are_bits = all(header.choices.get(name) == BITS for name in names)
    if (
        are_bits and not values.has_nulls() and {*distinct(values)} <= {*BITS}
    ):  # many labels, mostly
        bits = np.zeros((len(names), len(lines)), np.uint8)
        bits[spots] = (values == "1").to_numpy()
        return pl.DataFrame(dict(zip(names, bits, strict=True)))
    defaults = pl.Series(list(map(header.default, names)), dtype=pl.String)
    sources = np.repeat(len(values) + np.arange(len(names)), len(lines)).reshape(len(names), -1)
    sources[spots] = np.arange(len(values))
    return _table(pl.concat([values, defaults]).gather(sources.ravel()), names, lines, header)
