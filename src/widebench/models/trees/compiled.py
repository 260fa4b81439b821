"""The loops that bin a table and grow a tree. Importing this compiles them, or loads them from Numba's cache.

They share a file because the cache notices changes only in a function's own file. A column has at most 64 bins, so
the bins that a node occupies are the bits of one integer, and a search costs what the node holds, however small it is.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from widebench.models.estimators.compiling import TABLE, compiled, part

MISSING = 63  # the bin of a gap, and so the most bins that values can have
_PRESENT = np.uint64(2**MISSING - 1)
_ONE = np.uint64(1)
_ROUNDING = 1e-10  # scores that differ by less than this share are the same


@intrinsic  # type: ignore[untyped-decorator]
def _lowest_bit(context: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, False))

    return types.uint64(types.uint64), emit


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, word = builder.inttoptr(arguments[0], cgutils.voidptr_t), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind), [pointer, *map(word, (0, 3, 1))]
        )
        return context.get_dummy_value()

    return types.none(types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def _add_two(context: Any, totals: Any, place: Any, terms: Any, row: Any) -> Any:
    """Do `totals[place, :2] += terms[row, :2]` in one instruction, which the compiler does not find by itself."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def pair_at(position: int) -> Any:
            kind, index_kind = signature.args[position : position + 2]
            index = context.cast(builder, arguments[position + 1], index_kind, types.intp)
            table = context.make_array(kind)(context, builder, arguments[position])
            first = cgutils.get_item_pointer(context, builder, kind, table, [index, cgutils.intp_t(0)])
            return builder.bitcast(first, ir.VectorType(ir.DoubleType(), 2).as_pointer())

        sums, added = pair_at(0), pair_at(2)
        builder.store(builder.fadd(builder.load(sums, align=8), builder.load(added, align=8)), sums, align=8)
        return context.get_dummy_value()

    return types.none(totals, place, terms, row), emit


@part
def _next_below(state: NDArray, limit: int) -> tuple[Any, int]:
    """Return the next state and whole number of Knuth's MMIX generator, which no version of a library can change."""
    after = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return after, np.int64((after >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32))  # type: ignore[return-value]


@part
def _random_below(state: NDArray, limit: int) -> int:
    state[0], number = _next_below(state, limit)
    return number


@compiled(TABLE, types.float32[:, ::1], types.int64, types.uint8[:, ::1])
def fill_bins(columns: NDArray, ordered: NDArray, most_bins: int, bins: NDArray) -> None:
    """Give each value its bin. Each bin has an equal share of a column's distinct values. `ordered` is overwritten."""
    found = np.empty(columns.shape[1], np.int32)
    for column in range(len(columns)):
        distinct, last = 1, ordered[column, 0]
        for row in range(1, len(found)):
            value = ordered[column, row]
            ordered[column, distinct] = value
            distinct += value > last
            last = value
        for row in range(len(found)):
            found[row] = MISSING if np.isnan(columns[column, row]) else 0
        used = min(distinct, most_bins)
        for number in range(1, used):  # eight rows at a time, which is faster than a binary search for each
            edge = ordered[column, number * distinct // used]
            for row in range(len(found)):
                found[row] += columns[column, row] >= edge
        for row in range(len(found)):
            bins[column, row] = found[row]


@part
def _add(histogram: NDArray, place: int, terms: NDArray, row: int, width: int) -> Any:
    """Add a row to a bin, and return the bin's bit."""
    _add_two(histogram, place, terms, row)
    for term in range(2, width):
        histogram[place, term] += terms[row, term]
    return _ONE << np.uint64(place)


@part
def _best_cut(
    histogram: NDArray, occupied: Any, total: NDArray, left: NDArray, least_leaf: float, penalty: float, width: int
) -> tuple[float, Any]:
    """Return the highest score of a cut, and the bins on its left as bits. Gaps are tried on each side."""
    best, best_bins = -1.0, np.uint64(0)
    for gaps_left in range(1 + np.int64(occupied > _PRESENT)):
        weight, first = gaps_left * histogram[MISSING, 0], gaps_left * histogram[MISSING, 1]
        for term in range(2, width):
            left[term] = gaps_left * histogram[MISSING, term]
        ahead = occupied & _PRESENT
        right = ahead if gaps_left else occupied
        while ahead:
            place = _lowest_bit(ahead)
            ahead &= ahead - _ONE
            right &= right - _ONE
            weight += histogram[place, 0]
            first += histogram[place, 1]
            on_left, on_right = first**2, (total[1] - first) ** 2
            for term in range(2, width):
                left[term] += histogram[place, term]
                on_left += left[term] ** 2
                on_right += (total[term] - left[term]) ** 2
            rest = total[0] - weight
            score = on_left / (weight + penalty) + on_right / (rest + penalty)
            score = score if min(weight, rest) >= least_leaf else -1.0
            best_bins = occupied ^ right if score > best else best_bins  # no branch, as none could be predicted
            best = max(best, score)
    return best, best_bins


@part
def _best_split(
    table: Any, terms: NDArray, rows: NDArray, node: int, node_of_row: NDArray, rules: Any, work: Any, width: int
) -> tuple[float, int, Any]:
    """Return the score, column and left bins of a node's best split among the covariates and some other columns."""
    bins, starts, rare_rows = table
    covariates, tries, _, _, least_leaf, penalty = rules
    pool, state, histogram, total, left = work
    best, best_column, best_bins, ties, varies = -1.0, -1, np.uint64(0), 0, False
    for turn in range(len(pool)):
        if turn >= covariates + tries and varies:
            break
        if turn >= covariates:
            other = turn + _random_below(state, len(pool) - turn)
            pool[turn], pool[other] = pool[other], pool[turn]
        column, occupied = pool[turn], np.uint64(0)
        if 0 < starts[column + 1] - starts[column] < len(rows):  # the lowest bin is what the rare rows leave
            for place in range(starts[column], starts[column + 1]):
                row = rare_rows[np.uint64(place)]
                if node_of_row[row] == node:
                    occupied |= _add(histogram, bins[column, row], terms, row, width)
            for term in range(width):
                rest, ahead = total[term], occupied
                while ahead:
                    rest -= histogram[_lowest_bit(ahead), term]
                    ahead &= ahead - _ONE
                histogram[0, term] = rest
            occupied |= _ONE
        else:
            # On a large table, waiting for memory is most of the time, so the likely next column is fetched meanwhile.
            coming = pool[min(turn + 1 + _next_below(state, len(pool) - turn - 1)[1], len(pool) - 1)]
            start, its_bins = np.int64(bins.ctypes.data) + np.int64(coming) * bins.shape[1], bins[column]
            for place in range(len(rows)):
                _prefetch(start + np.int64(rows[place]))
                occupied |= _add(histogram, its_bins[rows[place]], terms, rows[place], width)
        if occupied & (occupied - _ONE):
            varies = True
            score, left_bins = _best_cut(histogram, occupied, total, left, least_leaf, penalty, width)
            if score >= best * (1 - _ROUNDING) and score >= 0:
                ties = 1 if score > best * (1 + _ROUNDING) else ties + 1
                if _random_below(state, ties) == 0:
                    best, best_column, best_bins = score, column, left_bins
        while occupied:
            place = _lowest_bit(occupied)
            histogram[place, 0] = histogram[place, 1] = 0
            for term in range(2, width):
                histogram[place, term] = 0
            occupied &= occupied - _ONE
    return best, best_column, best_bins


@part
def _sum_node(terms: NDArray, rows: NDArray, total: NDArray) -> tuple[float, bool]:
    """Fill `total` with the rows' sums. Return the sum of their squares, and whether the rows' targets differ."""
    together, apart, weight = 0.0, 0.0, 0.0
    for term in range(len(total)):
        summed = 0.0
        for row in rows:
            summed += terms[row, term]
            if term:
                apart += terms[row, term] ** 2 / terms[row, 0]
        total[term] = summed
        if term:
            together += summed**2
        else:
            weight = summed
    return together, together / weight < apart * (1 - _ROUNDING)


@part
def _divide(X: NDArray, bins: NDArray, rows: NDArray, column: int, left_bins: Any) -> tuple[int, float, bool]:
    """Move the left rows to the front. Return their number, a threshold midway, and whether gaps go left."""
    middle, below, above, has_gaps = 0, -np.inf, np.inf, False
    for place in range(len(rows)):
        row = rows[place]
        value = X[row, column]
        has_gaps |= np.isnan(value)
        if left_bins >> np.uint64(bins[column, row]) & _ONE:
            rows[place], rows[middle] = rows[middle], row
            middle += 1
            if value > below:
                below = value
        elif value < above:
            above = value
    threshold = np.float32((below + above) / 2)
    if threshold == above and above < np.inf:  # the two are neighbours in single precision
        threshold = np.float32(below)
    gaps_left = left_bins > _PRESENT if has_gaps else 2 * middle > len(rows)
    return middle, threshold, gaps_left  # type: ignore[return-value]


@part
def _place_the_rest(X: NDArray, tree: Any, going: NDArray) -> None:
    """Find the leaves of the rows that had no weight. All take a step in turn, so their values are fetched together."""
    links, thresholds, node_of_row = tree
    count = 0
    for row in range(len(X)):
        going[count] = row
        count += node_of_row[row] < 0 <= links[0, 0]
        node_of_row[row] = max(0, node_of_row[row])
    while count:
        left, count = count, 0
        for place in range(left):
            row = going[place]
            node = node_of_row[row]
            value = X[row, links[node, 0]]
            goes_right = (value > thresholds[node]) | (np.isnan(value) & (links[node, 2] == 0))
            node_of_row[row] = node = links[node, 1] + goes_right
            going[count] = row
            count += links[node, 0] >= 0


@compiled(
    TABLE,
    types.Tuple((types.uint8[:, ::1], types.int64[::1], types.uint32[::1])),
    types.float64[:, ::1],
    types.Tuple((types.int64, types.int64, types.int64, types.float64, types.float64, types.float64)),
    types.uint32[::1],
    types.uint64[::1],
    types.Tuple((types.int32[:, ::1], types.float32[::1], types.int32[::1])),
    nogil=True,
)
def grow(X: NDArray, table: Any, terms: NDArray, rules: Any, pool: NDArray, state: NDArray, tree: Any) -> int:
    """Grow a tree into the arrays of `tree`, and return its number of nodes. `growing.Grower` explains the rest."""
    _, _, most_depth, least_split, _, penalty = rules
    links, thresholds, node_of_row = tree
    rows, count = np.empty(len(X), np.uint32), 0
    for row in range(len(X)):
        node_of_row[row] = -1
        if terms[row, 0] > 0:
            rows[count], node_of_row[row] = row, 0
            count += 1
    total, left = np.zeros(terms.shape[1]), np.zeros(terms.shape[1])
    work = (pool, state, np.zeros((MISSING + 1, terms.shape[1])), total, left)
    spans = np.zeros((2 * count + 1, 3), np.int64)  # of each node: where its rows start and end, and its depth
    spans[0, 1] = count

    node, nodes = -1, 1
    while node + 1 < nodes:
        node += 1
        start, end, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        links[node, 0], links[node, 1], links[node, 2], thresholds[node] = -1, 0, 0, 0
        if depth == most_depth or end - start < 2:
            continue
        its_rows = rows[start:end]
        squares, is_mixed = _sum_node(terms, its_rows, total)
        if total[0] < least_split or not is_mixed:
            continue
        if len(total) == 2:  # one target: as a constant, this lets the compiler drop the loops over the others
            score, column, left_bins = _best_split(table, terms, its_rows, node, node_of_row, rules, work, np.int64(2))
        else:
            score, column, left_bins = _best_split(table, terms, its_rows, node, node_of_row, rules, work, len(total))
        if score < squares / (total[0] + penalty) * (1 - _ROUNDING):
            continue
        middle, thresholds[node], gaps_left = _divide(X, table[0], its_rows, column, left_bins)
        links[node, 0], links[node, 1], links[node, 2] = column, nodes, gaps_left
        spans[nodes, 0], spans[nodes, 1], spans[nodes, 2] = start, start + middle, depth + 1
        spans[nodes + 1, 0], spans[nodes + 1, 1], spans[nodes + 1, 2] = start + middle, end, depth + 1
        for place in range(len(its_rows)):
            node_of_row[its_rows[place]] = nodes + (place >= middle)
        nodes += 2

    _place_the_rest(X, tree, rows)
    return nodes
