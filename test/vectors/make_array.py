"""Writes the reference cases of <gnomon/array.hpp> and <gnomon/einsum.hpp>, from NumPy.

A result's name starts with that of its function, up to any dot. The list of the standard's
functions comes from the package array-api-strict.
"""

import inspect
from pathlib import Path
from typing import Any

import array_api_strict
import numpy as np

Arrays = dict[str, Any]
INF, NAN = np.inf, np.nan


def counting(*shape: int) -> Any:
    return np.arange(1.0, 1 + np.prod(shape)).reshape(shape)


def mixed(*shape: int) -> Any:
    """Small whole numbers in no order, so that every product and sum is exact."""
    return counting(*shape) * 7 % 11 - 5


def of_floats(real: Any) -> tuple[Arrays, Arrays]:
    """Every pair of special values. Inexact functions are computed in float64."""
    sizes = [0, 2.0**-140, 2.0**-20, 0.375, 0.5, 1, 1.5, 2.5, 1000, 2.0**100, INF]
    x = np.array([*sizes, *(-np.array(sizes)), NAN, 89.25])
    y = x[[0, 11, 3, 5, 16, 18, 9, 10, 21, 22], None]
    of_one = """abs acos acosh asin asinh atan atanh ceil cos cosh exp expm1 floor isfinite isinf
        isnan log log10 log1p log2 negative positive reciprocal rint sign signbit sin sinh sqrt
        square tan tanh trunc logical_not"""
    of_two = """atan2 copysign hypot logaddexp pow add subtract multiply divide equal not_equal
        greater greater_equal less less_equal logical_and logical_or logical_xor maximum minimum"""
    results = {name: getattr(np, name)(x) for name in of_one.split()}
    results |= {name: getattr(np, name)(x, y) for name in of_two.split()}
    for name in ("nextafter", "floor_divide", "remainder"):
        results[name] = getattr(np, name)(x.astype(real), y.astype(real))
    results |= {"clip": np.clip(x, -1, 2), "where": np.where(x > y, x, y)}
    return {"x": x, "y": y}, results


def of_halves() -> tuple[Arrays, Arrays]:
    sizes = [0, 2.0**-24, 2.0**-14, 2.0**-13, 1, 1.5, 65504, INF]
    x = np.array([*sizes, *(-np.array(sizes)), NAN], np.float16)
    return {"x": x}, {"nextafter": np.nextafter(x, x[:, None])}


def of_integers(kind: Any) -> tuple[Arrays, Arrays]:
    info = np.iinfo(kind)
    edges = [info.min, info.max, info.max - 1, info.max // 2 + 1, 0, 1, 2, 7, 15, 16, 33, 64, 100]
    a = np.array([*edges, *(np.array([-1, -7, -100]).astype(kind))], kind)
    b = a[[0, 1, 4, 5, 7, 9, 13, 14], None]
    exact = a.astype(object)

    def truncated(divisor: Any) -> Any:
        """C++'s quotient."""
        return (a - np.fmod(a, divisor)) // divisor * (divisor != 0)

    picks = np.array([3, 0, 3, 15])
    lowered = a.copy()
    np.subtract.at(lowered, picks, a[4:8])
    total = np.uint64 if kind == np.uint64 else np.int64
    reals = np.array([-1e30, -1.5, 2.9, 40000.5, 3e9, 1e19, 1e30, NAN])
    results = {
        "multiply": a * b - 3,
        "where": np.where(a > b, a - b, np.maximum(b, 9)),
        "quotient": truncated(b),
        "quotient.by_number": truncated(kind(7)),
        "quotient.by_largest": truncated(kind(info.max)),
        "rest.by_number": np.fmod(a, kind(7)),
        "floor_divide": a // b,
        "floor_divide.by_number": a // 7,
        "remainder": a % b,
        "greater.number": exact > -1,
        "less.signed": exact < np.array([[-1], [100]], object),
        "maximum.negative": np.maximum(exact, -3).astype(kind),
        "bitwise_and": a & b,
        "bitwise_or": a | b,
        "bitwise_xor": a ^ b,
        "bitwise_invert": ~a,
        "bitwise_left_shift": a << b,
        "bitwise_right_shift": a >> b,
        "bitwise_left_shift.by_number": (a << 3) + (a << 64),
        "bitwise_right_shift.by_number": (a >> 3) + (a >> 64),
        "astype.double": a.astype(float),
        "astype.saturated": np.array(
            [min(max(int(each), info.min), info.max) for each in np.nan_to_num(reals)], kind
        ),
        "sum": np.sum(a, dtype=total),
        "argmax": np.argmax(a),
        "cumulative_sum": np.cumsum(a, dtype=total),
        "sort": np.sort(a),
        "scatter": lowered,
    }
    return {"a": a, "b": b, "picks": picks, "reals": reals}, results


def of_shapes() -> tuple[Arrays, Arrays]:
    t = counting(2, 3, 4)
    m, v = t[0], t[1, 0]
    grid = np.meshgrid(v, m[:, 0])
    results = {
        "at.open": t[1:, 0],
        "at.steps": t[::-1, :-1, 3:0:-2],
        "at.clamped": t[-9:9, 5:, 2:1],
        "at.new_axes": t[None, 1, ..., None, -1],
        "at.element": t[1, -1, 2],
        "at.formula": (t + t)[:, 1:, ::-3],
        "permute_dims": np.permute_dims(t, (2, 0, 1)),
        "moveaxis": np.moveaxis(t, 0, -1),
        "moveaxis.two": np.moveaxis(t, (0, 1), (2, 0)),
        "swapaxes": np.swapaxes(t, 0, 2),
        "matrix_transpose": np.matrix_transpose(t),
        "diagonal": np.diagonal(m, 2),
        "diagonal.axes": np.diagonal(t, -1, 2, 1),
        "diagonal.outside": np.diagonal(m, -7),
        "sliding_window_view": np.lib.stride_tricks.sliding_window_view(m, 2, 0),
        "flip": np.flip(t),
        "flip.two": np.flip(t, (0, 2)),
        "squeeze": np.squeeze(t[:1, :, :1], (0, 2)),
        "expand_dims": np.expand_dims(m, -1),
        "reshape": t.T.reshape(6, -1),
        "broadcast_to": np.broadcast_to(v, (2, 4)),
        "broadcast_arrays": np.broadcast_arrays(m[:, :1], v)[0],
        "broadcast_shapes": np.array(np.broadcast_shapes((3, 1), (4,), (2, 1, 1))),
        "meshgrid": grid[0] - grid[1],
        "meshgrid.ij": np.meshgrid(v, m[:, 0], indexing="ij")[1],
        "split": np.split(m, 2, 1)[1],
        "split.positions": np.split(m, [1, -1], 1)[1],
        "unstack": np.unstack(t, axis=-1)[2],
        "concat": np.concat([m, m[:, :1], m[:, :0], m[:, 2:], m], axis=1),
        "concat.range": np.concat([m, m[:1], m[1:]]),
        "stack": np.stack([m, t[1], m], axis=-1),
        "stack.range": np.stack([m, t[1], m], axis=1),
        "roll": np.roll(m, -5, 0),
        "roll.two": np.roll(t, (1, -1), (2, 1)),
        "roll.flat": np.roll(m, 5),
        "tile": np.tile(v, (2, 3)),
        "tile.none": np.tile(v, (2, 0)),
        "repeat": np.repeat(m, 2, 0),
        "repeat.counts": np.repeat(m, [2, 0, 1, 3], 1),
        "tril": np.tril(t, -1),
        "triu": np.triu(t, 1),
        "take": np.take(m, [3, 0], 1),
        "take_along_axis": np.take_along_axis(m, np.array([[-1], [0], [-4]]), -1),
    }
    return {"t": t}, results


def of_creation() -> tuple[Arrays, Arrays]:
    results = {
        "asarray": np.asarray([[1, 2.5], [-3, 4]]),
        "zeros": np.zeros((2, 3)),
        "ones": np.ones(3, np.int16),
        "full": np.full((2, 1), 7),
        "zeros_like": np.zeros((2, 3)),
        "ones_like": np.ones((2, 3)),
        "full_like": np.full((2, 3), -INF),
        "empty": np.array(np.empty((2, 0, 3)).shape),
        "empty_like": np.array([2, 3]),
        "arange": np.arange(5, -4, -3),
        "eye": np.eye(3, 4, -1),
        "linspace": np.linspace(-1, 0.3, 7),
        "linspace.open": np.linspace(0, 1, 4, endpoint=False),
        "linspace.one": np.linspace(2, 3, 1),
    }
    kinds: list[Any] = [bool, "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
    results["can_cast"] = np.array([[np.can_cast(a, b) for b in kinds] for a in kinds])
    joined = [[np.result_type(a, b) for b in kinds[3:9]] for a in kinds[:9]]
    results["result_type"] = np.array([[kinds.index(each) for each in row] for row in joined])
    fields = ("bits", "eps", "max", "min", "smallest_normal")
    results["finfo"] = np.array(
        [[getattr(np.finfo(kind), name) for name in fields] for kind in kinds[9:]], float
    )
    results["iinfo"] = np.array([np.iinfo("i2").bits, np.iinfo("i2").max, np.iinfo("i2").min])
    return {}, results


def of_statistics() -> tuple[Arrays, Arrays]:
    m = mixed(4, 5)
    m[3, 1:3] = INF, NAN
    results = {
        name: getattr(np, name)(m, 1) for name in ["sum", "prod", "mean", "max", "min", "var"]
    }
    results |= {name: getattr(np, name)(m, 0) for name in ["argmax", "argmin", "all", "any"]}
    results |= {
        "std": np.std(m, 1, ddof=1, keepdims=True),
        "count_nonzero": np.count_nonzero(m, 0),
        "cumulative_sum": np.cumulative_sum(m, axis=0, include_initial=True),
        "cumulative_prod": np.cumulative_prod(m, axis=1),
        "cumulative_prod.initial": np.cumulative_prod(m, axis=0, include_initial=True),
        "diff": np.diff(m, 2, axis=0),
        "diff.mask": np.diff(m > 0),
    }
    return {"m": m}, results


def of_searching() -> tuple[Arrays, Arrays]:
    m = np.array([[3, 0, NAN, -1], [INF, 3, 0, 0.5], [NAN, -1, 3, 2]])
    order = np.sort(m, None)
    results = {
        "sort": order,
        "argsort": np.argsort(m.ravel(), stable=True),
        "searchsorted": np.searchsorted(order, m),
        "searchsorted.right": np.searchsorted(order, m, "right"),
        "searchsorted.number": np.searchsorted(order, 1),
        "isin": np.isin(m, m[0]),
        "nonzero": np.nonzero(m)[0],
        "nonzero.columns": np.nonzero(m)[1],
        "masked_select": m[m > 0],
        "compress": np.compress(m[0] > -1, m, 1),
        "unique_values": np.unique(m, equal_nan=False),
        "unique_counts": np.unique_counts(m).counts,
        "unique_inverse": np.unique_all(m).inverse_indices,
        "unique_all": np.unique_all(m).indices,
        "histogram": np.histogram(m, 4, (-1, 3))[0],
        "histogram.edges": np.histogram(m[:, 3], 3)[1],
        "histogram.between": np.histogram(m, [0, 0.5, 2])[0],
    }
    return {"m": m}, results


def of_products() -> tuple[Arrays, Arrays]:
    a, b = mixed(2, 3, 4), mixed(2, 4, 3) + 1
    k = a.astype(np.int16) * 100
    results = {
        "matmul": a @ b,
        "matmul.integers": k @ k[0].T,
        "vecdot": np.vecdot(a, a[0], axis=-2),
        "tensordot": np.tensordot(a, b[0], 1),
        "tensordot.axes": np.tensordot(a, b, ((2, 1), (1, 2))),
    }
    for equation, operands in {
        "bij,bjk->bik": (a, b),
        "bij,cjk->kcib": (a, b),
        "...ij,...jk": (a, b[:1]),
        "j,bjk": (a[0, 0], b),
        "ij,kl,jk->il": (a[0], a[1], b[0]),
        "bij,bji->b": (a, b),
        "bii->i": (a[..., :3],),
        "Bai": (a,),
    }.items():
        results[f"einsum.{equation}"] = np.einsum(equation, *operands)
    return {"a": a, "b": b}, results


def lines_of(kind: str, name: str, values: Any) -> list[str]:
    array = np.asarray(values)
    items = array.ravel().tolist()
    words = [repr(item) if array.dtype.kind == "f" else str(int(item)) for item in items]
    header = [kind, name, array.dtype, array.ndim, *array.shape]
    return [" ".join(map(str, header)), " ".join(words)]


def main() -> None:
    with np.errstate(all="ignore"):
        cases = {"float32": of_floats(np.float32), "float64": of_floats(np.float64)}
        for name in ("int16", "uint16", "uint32", "uint64"):
            cases[name] = of_integers(np.dtype(name).type)
        for make in (of_halves, of_shapes, of_creation, of_statistics, of_searching, of_products):
            cases[make.__name__.removeprefix("of_")] = make()
    lines = []
    for name, (inputs, results) in cases.items():
        lines += [f"case {name}", "source numpy"]
        for kind, arrays in (("tensor", inputs), ("expect", results)):
            for key, array in arrays.items():
                lines += lines_of(kind, key, array)
        lines.append("end")
    folder = Path(__file__).parent
    (folder / "array.txt").write_text("\n".join(lines) + "\n")
    standard = [
        name
        for name in sorted(array_api_strict.__all__)
        if inspect.isfunction(getattr(array_api_strict, name))
        and "strict" not in name
        and not name.startswith("_")
    ]
    (folder / "standard_functions.txt").write_text("\n".join(standard) + "\n")


if __name__ == "__main__":
    main()
