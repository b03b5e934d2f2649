"""The kernels in NumPy: the tests' oracle, and the stand-in where nothing was compiled."""

import numpy as np
from scipy import sparse

from geomml._kernels import twin_search
from geomml._kernels.interface import CUSP, EUCLIDEAN, ClassSums, Floats, Ints, Splits

PIECE_CELLS = 1 << 17
FAINTEST = -40  # lower exponents give 0, which keeps slow subnormal numbers out of later sums


class NumpyKernels:
    # Its search scans in floats, and has no other route to choose.
    lanes, byte_speed_up, boxes = 1, 0, None
    room_to_pack = staticmethod(twin_search.room_to_pack)
    pack = staticmethod(twin_search.pack)
    search = staticmethod(twin_search.search)

    def lengths(self, rows: Floats) -> Floats:
        """Euclidean lengths, each independent of the other rows to the last bit."""
        lengths = np.empty(len(rows))
        for piece in _pieces(len(rows), rows.shape[1]):
            lengths[piece] = twin_search.measured(rows[piece].astype(np.float64), EUCLIDEAN)
        return lengths

    def class_sums(
        self, rows: Floats, codes: Ints, weights: Floats | None, n_classes: int, factors: Floats | None = None
    ) -> ClassSums:
        """With `factors`, of shape (2, n_classes), there are two scatters: the classes' own, pooled by each row."""
        width = rows.shape[1]
        totals, (origins, sums) = np.zeros(n_classes), np.zeros((2, n_classes, width))
        scatters = np.zeros((n_classes if factors is None else 2, width, width))
        # On 8 or 16 bits NumPy's stable sort is a radix sort.
        order = np.argsort(codes.astype(np.min_scalar_type(n_classes)), kind="stable")
        if weights is not None:
            order = order[weights[order] > 0]
        for k, members in enumerate(np.split(order, np.searchsorted(codes[order], np.arange(1, n_classes)))):
            if len(members):
                origins[k] = rows[members[0 if weights is None else weights[members].argmax()]]
            for piece in _pieces(len(members), min(2 * width, PIECE_CELLS // (4 * width))):
                gaps = rows.take(members[piece], axis=0).astype(np.float64, copy=False)
                gaps -= origins[k]
                piece_weights = np.ones(len(gaps)) if weights is None else weights[members[piece]]
                totals[k] += piece_weights.sum()
                sums[k] += piece_weights @ gaps
                if weights is not None:
                    gaps *= np.sqrt(piece_weights)[:, None]
                if factors is None:
                    scatters[k] += gaps.T @ gaps
                else:
                    scatters += factors[:, k, None, None] * (gaps.T @ gaps)
                del gaps  # before the next piece is gathered
        return ClassSums(totals, origins, sums, scatters)

    def graph_forces(self, rows: Floats, anchors: Ints, index: Ints, weights: Floats) -> Floats:
        """For each row, Σ w (row − other end) over the links that it is an end of: the Laplacian times the rows.

        Each anchor is linked to its row of `index`, with weights of the rows' own type.
        """
        links = _differences(np.repeat(anchors, index.shape[1]), index.ravel(), rows)
        forces = np.zeros_like(rows)
        for columns in _pieces(rows.shape[1], index.size // 16):
            forces[:, columns] = links.T @ (weights.reshape(-1, 1) * (links @ rows[:, columns]))
        return forces

    def graph_spreads(self, rows: Floats, anchors: Ints, index: Ints, weights: Floats) -> Floats:
        """For each anchor and column, Σ w (anchor − neighbour)²."""
        spreads = np.empty((len(anchors), rows.shape[1]), rows.dtype)
        for piece in _pieces(len(anchors), index.shape[1] * rows.shape[1]):
            gaps = rows.take(index[piece], axis=0) - rows[anchors[piece], None]
            spreads[piece] = (weights[piece, None] @ np.square(gaps, out=gaps))[:, 0]
        return spreads

    def soft_votes(self, distances: Floats, softness: float, near_copy: float) -> tuple[Floats, Floats]:
        """Each neighbour's share of its side's weight, in float32, and each anchor's log odds for its own side.

        `distances` has the shape (2, anchors, k): own class and others, nearest first, with k at least 3. At a squared
        distance g a neighbour weighs exp(−g/τ), where τ is `softness` times the local spacing. Own-class rows with g
        under `near_copy` times the least on the other side weigh nothing. An anchor with no own-class row left, or
        with no spacing to go by, has shares of 0 and log odds of −∞.
        """
        shares, log_odds = np.zeros(distances.shape, np.float32), np.full(distances.shape[1], -np.inf)
        own, other = squares = distances**2
        own[own < near_copy * other[:, :1]] = np.inf
        spacing = np.minimum(np.sort(own, axis=1)[:, 2], other[:, 2])
        spacing = np.where(np.isfinite(spacing), spacing, other[:, 0])
        typical, usable = spacing.mean(), np.isfinite(own).any(axis=1)
        if 0 < typical < np.inf:
            # Halfway, on a log scale, between one width for all anchors and a width of each anchor's own.
            width = softness * typical * np.sqrt(spacing[usable, None] / typical + 0.1)
            closest = squares[:, usable].min(axis=2, keepdims=True)
            exponents = (closest - squares[:, usable]) / width
            weights = np.where(exponents > FAINTEST, np.exp(exponents), 0)
            sums = weights.sum(axis=2, keepdims=True)
            shares[:, usable] = weights / sums
            log_odds[usable] = (np.log(sums[0] / sums[1]) + (closest[1] - closest[0]) / width)[:, 0]
        return shares, log_odds

    def margin_loss(
        self, rows: Floats, targets: Ints, anchors: Ints, others: Ints, push: float, rounding: float
    ) -> tuple[float, Floats]:
        """LMNN's loss with a rounded hinge, and half its gradient in the rows.

        Rows are float64, with a multiple of 8 columns. `others` are impostors of `anchors`, which are sorted. A target
        that is the row itself marks a gap.
        """
        n_rows, k = targets.shape
        pull = _differences(np.repeat(np.arange(n_rows), k), targets.ravel(), rows)
        to_targets = pull @ rows
        lengths = np.einsum("ij,ij->i", to_targets, to_targets)
        reach = np.where(np.arange(n_rows) != targets.T, lengths.reshape(n_rows, k).T + (1 + rounding / 2), 0)
        hinge, pressure, forces = 0.0, np.zeros((k, n_rows)), np.zeros_like(rows)
        for piece in _pieces(len(anchors), rows.shape[1] // 4):
            difference = _differences(anchors[piece], others[piece], rows)
            to_impostors = difference @ rows
            excess = reach.take(anchors[piece], axis=1) - np.einsum("ij,ij->i", to_impostors, to_impostors)
            slope = np.clip(excess / rounding, 0, 1)
            hinge += float(np.vdot(slope, excess) - rounding / 2 * np.vdot(slope, slope))
            for rank in range(k):
                pressure[rank] += np.bincount(anchors[piece], slope[rank], n_rows)
            to_impostors *= slope.sum(axis=0)[:, None]
            forces -= difference.T @ to_impostors
        to_targets *= (1 - push + push * pressure.T).reshape(-1, 1)
        return (1 - push) * float(lengths.sum()) + push * hinge, push * forces + pull.T @ to_targets

    def tree_credits(self, rows: Floats, splits: Splits, n_outputs: int) -> Ints:
        """For each row and output, the sum of the credits of the splits that the row reaches.

        They are whole numbers, so that the sum does not depend on its order.
        """
        sums = np.zeros((len(rows), n_outputs))
        for piece in _pieces(len(rows), len(splits.leaves)):
            values = rows[piece].astype(np.float32)
            leaves = np.zeros((len(values), len(splits.leaves)), np.int32)
            for step, parents in enumerate(splits.leaves.T):
                row, tree = (leaves == parents).nonzero()
                moves = values[row, splits.columns[tree, step]] > splits.thresholds[tree, step]
                cells, credits = row * n_outputs + splits.outputs[tree, step], splits.credits[tree, step, 1 * moves]
                sums[piece] += np.bincount(cells, credits, len(values) * n_outputs).reshape(-1, n_outputs)
                leaves[row[moves], tree[moves]] = step + 1
        return sums.astype(np.int32)

    def add_covariances(
        self, rows: Floats, columns: Floats, smooth: float, rough: float, total: Floats, parts: Floats | None = None
    ) -> None:
        """Add smooth · (1 + r) e⁻ʳ + rough · e⁻³ʳ to `total`, where r is the distance from each row to each point.

        `columns` are the points as `as_columns` gives them, and all arrays are float32. The three matrices of `parts`
        are set to the smooth term, the rough term, and the sum's slope −2 ∂k/∂(r²).
        """
        from scipy.spatial.distance import cdist

        points = np.ascontiguousarray(columns[:, : total.shape[1]].T, float)
        for piece in _pieces(len(rows), len(points)):
            r = np.minimum(cdist(rows[piece], points), -FAINTEST)
            decays = np.exp(-r) * (r < -FAINTEST)
            terms = smooth * decays * (1 + r), rough * decays * decays * decays
            total[piece] += terms[0] + terms[1]
            if parts is not None:
                parts[:, piece] = [*terms, smooth * decays + 3 * terms[1] / (r + CUSP)]

    def covariance_sums(self, rows: Floats, columns: Floats, smooth: float, rough: float, weights: Floats) -> Floats:
        """Multiply those covariances by coefficients. `weights` are these as `as_columns` gives them, in float64."""
        sums = np.empty((len(rows), len(weights)))
        for piece in _pieces(len(rows), columns.shape[1]):
            total = np.zeros((len(rows[piece]), columns.shape[1]), np.float32)
            self.add_covariances(rows[piece], columns, smooth, rough, total)
            sums[piece] = total @ weights.T
        return sums


def _pieces(count: int, width: int) -> list[slice]:
    step = max(1, PIECE_CELLS // max(width, 1))
    return [slice(start, start + step) for start in range(0, count, step)]


def _differences(left: Ints, right: Ints, rows: Floats) -> sparse.csr_array:
    """The matrix that takes rows to rows[left] − rows[right]."""
    columns, starts = np.column_stack([left, right]).ravel(), np.arange(0, 2 * len(left) + 1, 2)
    signs = np.tile(np.array([1, -1], rows.dtype), len(left))
    return sparse.csr_array((signs, columns, starts), shape=(len(left), len(rows)))
