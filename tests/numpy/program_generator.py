"""Generates whole array programs, with updates through aliases.

Each candidate statement runs in NumPy, and is kept only if it is valid and all variables remain small arrays
of small integers. Sums are then exact in any order, so that compiled results must equal NumPy's.
"""

import random
import re
import warnings

import numpy as np

INDEX_COUNT = 3000
MAX_SIZE = 100_000
MAX_MAGNITUDE = 60
EXTENTS = [1, 2, 3, 4, 9, 10, 17, 33]
LARGE_SHAPES = [(40_001,), (180, 250), (9000, 3), (35, 33, 40)]
DTYPES = ["float64", "float64", "float32", "int64", "int32", "int16"]
WINDOWS = "np.lib.stride_tricks.sliding_window_view"

# `{a}` is a variable, and the other fields are drawn to suit it; see `Fields`.
EXPRESSIONS = {
    "arithmetic": [
        "{a} + {like}",
        "{a} * {like} % 7",
        "np.maximum({a}, {like}) - {number}",
        "np.where({mask}, {a}, {like})",
        "{a} - {a}.max(axis={axis}, keepdims=True)",
        "{a}.sum(axis={axis}) % 11",
        "{a}.copy()",
        "{a}.astype(np.{dtype})",
    ],
    "views": ["{a}[{key}]", "{a}.T", "np.flip({a}, {axis})", "{a}.reshape({shape})", "{a}.ravel()", "{a}"],
    "shapes": [
        "np.roll({a}, {number}, {axis}) - {like}",
        "np.roll({a}, {number})",
        "np.pad({a}, {widths}, '{pad_mode}')",
        "np.concatenate([{a}, {like}[{axis_key}]], {axis})",
        "np.stack([{a}, {like}], {axis})",
        "np.array_split({a}, 3, {axis})[{bit}]",
        "np.tile({a}, {count})",
        "np.repeat({a}, {count}, {axis})",
        "np.repeat({flat}, {bins}[:{size}] % 3)",
        "np.tril({a}, {number})",
        "np.diagonal({a}, {bit})",
        "np.diff({a}, axis={axis}, prepend={number})",
        "np.gradient({a}, 0.5, axis={axis})",
        "np.outer({a}, {weights})",
        "{a}.flatten('F')",
    ],
    "gathers": [
        "{a}[{rows}]",
        "{a}[{rows}, {columns}]",
        "np.take({a}, {indices}, axis={axis})",
        "np.take_along_axis({a}, {like}.astype(np.int64) % {extent}, {axis})",
        "np.choose({like}.astype(np.int64) % 2, [{a}, {like}])",
        "np.searchsorted(np.arange(-6, 6, 2), {a})",
    ],
    "scans": [
        "np.cumsum({a}, {axis}) % 13",
        "np.cumsum({a}) % 13",
        "np.maximum.accumulate({a}, {axis})",
        "np.cumprod(np.sign({a}), {axis})",
    ],
    "windows": [
        WINDOWS + "({a}, {window}, {axis}).sum(-1) % 13",
        WINDOWS + "({a}, {window}, {axis}).max(-1)",
        WINDOWS + "({a}, {window}, {axis})",
        "np.convolve({flat}, {weights}, '{overlap}') % 13",
        "np.correlate({flat}, {weights}, '{overlap}') % 13",
    ],
    "scatter": [
        "np.bincount({bins}) % 13",
        "np.bincount({bins}, {flat}, 12) % 13",
        "np.histogram({a}, 4, (-8, 8))[0] % 13",
    ],
    "compaction": [
        "{a}[{mask}]",
        "{a}[{mask}].sum() % 13",
        "np.flatnonzero({mask}) % 13",
        "np.nonzero({mask})[{axis}] % 13",
        "np.compress({rows_mask}, {a}, axis=0)",
    ],
    "contractions": [
        "{a} @ {vector} % 13",
        "{a} @ np.stack([{vector}, {vector}], 1) % 13",
        "np.dot({flat}, {like}.ravel()) % 13",
        "np.einsum('...i,...i->...', {a}, {like}) % 13",
    ],
}
UPDATES = [
    "{a}[{key}] = {number}",
    "{a}[{key}] = {like}[{key}]",
    "{a}[{key}] += {like}[{key}]",
    "{a}[1:] = {a}[:-1]",
    "{a}[{mask}] = {number}",
    "{a}[{mask}] = {like}[{mask}] + 1",
    "{a}[{mask}] -= 2",
    "{a}[{rows}] = {number}",
    "{a}[{rows}] += 1",
    "{a} -= {like}",
    "np.add({a}, {like}, out={a}, where={mask})",
    "np.copyto({a}, +{like}, where={mask})",  # NumPy would copy a read-only array onto itself
    "np.putmask({a}, {mask}, {like})",
    "np.add.at({a}, {rows}, 1)",
    "np.maximum.at({a}, {rows}, {number})",
    "for i in range(1, len({a})):\n    {a}[i] = ({a}[i - 1] + {a}[i]) % 7",
]


def run_statements(statements, inputs):
    """Returns the variables after NumPy has run `statements`."""
    scope = {"np": np, **inputs}
    with warnings.catch_warnings(action="error"):
        exec("\n".join(statements), scope)
    return {name: value for name, value in scope.items() if isinstance(value, np.ndarray | np.generic)}


def is_exact(value):
    """Whether the sum of the squares of `value` is exact in its dtype, or wraps alike in any order."""
    max_size = 2**24 // MAX_MAGNITUDE**2 if value.dtype == np.float32 else MAX_SIZE
    return 0 < value.size <= max_size and value.ndim <= 4 and np.abs(value).max() <= MAX_MAGNITUDE


class Fields(dict):
    """The fields of one template. `make_NAME` draws a field on its first use."""

    def __init__(self, generator, variables):
        names = [name for name, value in variables.items() if value.ndim > 0]
        self.random = generator
        self.variables = variables
        name = generator.choice(names[-3:] if generator.random() < 0.7 else names)
        self.shape = variables[name].shape
        axis = generator.randrange(len(self.shape))
        super().__init__(a=name, axis=axis, extent=self.shape[axis], size=variables[name].size)
        self.update(flat=f"{name}.ravel()", bins=f"({name}.ravel().astype(np.int64) % 9)")
        for field, choices in {
            "bit": [0, 1],
            "count": [2, 3],
            "number": range(-4, 5),
            "dtype": DTYPES,
            "pad_mode": ["constant", "edge", "reflect", "symmetric", "wrap"],
            "overlap": ["valid", "same", "full"],
            "window": [2, 3, 5, 14],
        }.items():
            self[field] = generator.choice(choices)

    def __missing__(self, field):
        return self.setdefault(field, getattr(self, f"make_{field}")())

    def make_like(self):
        name = self.random.choice(
            [name for name, value in self.variables.items() if value.shape == self.shape]
        )
        return self.random.choice([name, f"np.flip({name})", f"({name} // 2)"])

    def make_mask(self):
        return f"{self.make_like()} {self.random.choice(['<', '>', '!='])} {self.random.randint(-3, 3)}"

    def make_rows_mask(self):
        return f"{self.make_indices(len(self.variables[self['a']]), self.shape[0])} > 0"

    def make_slice(self):
        return self.random.choice([":", "1:", ":-1", "1:-1", "::2", "::-1", "2::3", ":2", "-2:0:-1"])

    def make_key(self):
        return ", ".join(self.make_slice() if self.random.random() < 0.8 else "-1" for _ in self.shape)

    def make_axis_key(self):
        return ":, " * self["axis"] + self.make_slice()

    def make_shape(self):
        return self.random.choice(["-1", "2, -1", "-1, 3", "-1, 1", str(self.shape[::-1])])

    def make_widths(self):
        return [(self.random.randint(0, 2), self.random.randint(0, 4)) for _ in self.shape]

    def make_indices(self, extent=None, count=11):
        extent = extent or self["extent"]
        return f"(index[:{count}] % {2 * extent} - {extent})"

    def make_rows(self):
        return self.make_indices(self.shape[0])

    def make_columns(self):
        return self.make_indices(self.shape[1 % len(self.shape)]) + "[::-1]"

    def make_weights(self):
        return f"(index[:{self.random.choice([1, 2, 3, 6])}] % 5 - 2)"

    def make_vector(self):
        return f"(index[:{self.shape[-1]}] % {self.random.randint(3, 6)} - 2)"


def generate_inputs(generator):
    values = np.random.default_rng(generator.getrandbits(32))
    shape = [generator.choice(EXTENTS) for _ in range(generator.choice([1, 2, 2, 3]))]
    shape[0] = (
        generator.choice([shape[0], 150])
        if len(shape) == 1
        else min(shape[0], 1000 // np.prod(shape[1:]) + 1)
    )
    dtypes = DTYPES
    if generator.random() < 0.1:  # large enough for threads and tiles
        shape, dtypes = generator.choice(LARGE_SHAPES), ["float64", "int64", "int32"]
    inputs = {"index": values.integers(0, 1000, INDEX_COUNT)}
    for name in "xy":
        array = values.integers(-9, 10, shape).astype(generator.choice(dtypes))
        inputs[name] = generator.choice([array, array, np.asfortranarray(array), array[..., ::-1]])
    for array in inputs.values():
        array.flags.writeable = False  # NumPy then rejects the stores that would change an input
    return inputs


def generate_program(seed, max_statement_count=7):
    """Returns the statements, the names of the results and the inputs."""
    generator = random.Random(seed)
    inputs = generate_inputs(generator)
    statements = []
    variables = {name: inputs[name] for name in "xy"}
    statement_count = generator.randint(2, max_statement_count)
    while len(statements) < statement_count or len(variables) == 2:  # a program needs a result
        if generator.random() < 0.35:
            template = generator.choice(UPDATES)
        else:
            template = f"v{len(statements)} = " + generator.choice(
                generator.choice(list(EXPRESSIONS.values()))
            )
        fields = Fields(generator, variables)
        # In NumPy a long loop is slow, and `tril` of a long vector allocates a square matrix.
        if (template.startswith("for") or "tril" in template) and fields.shape[0] > 200:
            continue
        statement = template.format_map(fields)
        try:
            candidates = run_statements([*statements, statement], inputs)
        except (IndexError, TypeError, ValueError, Warning):
            continue
        del candidates["index"]
        if all(is_exact(value) for value in candidates.values()):
            statements.append(statement)
            variables = candidates
    names = [name for name in variables if re.fullmatch(r"v\d+", name)]
    return statements, [name for name in names if name == names[-1] or generator.random() < 0.4], inputs
