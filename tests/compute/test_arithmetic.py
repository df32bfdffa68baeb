import numpy as np

from setaccio.compute import byte_dot
from setaccio.compute import vector as v
from setaccio.compute.byte_dot import QUERY_LIMITS, ROW_LIMITS, STRETCH
from setaccio.compute.jit import kernel
from setaccio.compute.matrix import dots, orthonormalise, panels


@kernel
def dot(row, query, query_bytes):
    total = v.splat(np.int32(0), 16)
    for start in range(0, query_bytes.size, STRETCH):
        sums = v.splat(np.int32(byte_dot.seed(query_bytes[start : start + STRETCH])), 16)
        for quad in range(start // 4, min((start + STRETCH) // 4, row.size)):
            sums = byte_dot.add_products(sums, v.splat(row[quad], 16), v.splat(query[quad], 16))
        total += byte_dot.widen(sums)
    return v.largest(total)


def at_the_limits(direction, limits):
    pieces = direction.reshape(-1, 32)
    longest = np.linalg.norm(pieces, axis=1).max()
    factor = min(limits.peak / np.abs(direction).max(), limits.length / longest)
    return np.trunc(direction * factor).astype(np.int64)


def test_byte_products_are_exact_at_their_limits():
    random = np.random.default_rng(0)
    patterns = [[1], [1, 1, 0, 0], [0, 0, -1, -1], [1, 1] + [0] * 30, random.normal(size=32)]
    for pattern in patterns:
        for width in (32, 96, byte_dot.MOST_COLUMNS):
            direction = np.resize(np.array(pattern, float), width)
            for sign in (1, -1):
                row = at_the_limits(direction, ROW_LIMITS)
                query = at_the_limits(sign * direction, QUERY_LIMITS)
                stored, coded = (row + 128).astype(np.uint8), query.astype(np.uint8)
                assert dot(stored.view(np.int32), coded.view(np.int32), coded) == row @ query


def test_dots_of_odd_sizes():
    random = np.random.default_rng(0)
    for rows, vectors, width in ((1, 1, 1), (7, 65, 33), (13, 16, 100)):
        a, b = (random.standard_normal((count, width), np.float32) for count in (rows, vectors))
        np.testing.assert_allclose(dots(a, panels(b))[:, :vectors], a @ b.T, atol=1e-4)


def test_a_dependent_vector_becomes_zero():
    vectors = np.random.default_rng(0).normal(size=(5, 32))
    vectors[2] = vectors[0] - 3 * vectors[1]
    orthonormalise(vectors)
    np.testing.assert_allclose(vectors @ vectors.T, np.diag([1, 1, 0, 1, 1]), atol=1e-12)
