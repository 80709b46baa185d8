"""Migrates the pickles of earlier releases."""

import ast
import re
import textwrap
import unicodedata

from ._source import list_bitwise_middle_operands, parenthesize

PICKLE_VERSION = 2
_IDENTIFIER = re.compile(r"(?:\w|[^\x00-\x7f\ufeff])+")


def migrate_version_1(source: str, input_names: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """Returns a formula with the version 1 semantics of `source`, and the current names of its inputs."""
    # Version 1 distinguished identifiers with the same NFKC form, such as the micro sign and mu.
    spellings = dict.fromkeys([*input_names, *_IDENTIFIER.findall(source)])
    new_names = {name: name for name in spellings if unicodedata.is_normalized("NFKC", name)}
    replacements = {}
    for name in [name for name in spellings if name not in new_names]:
        new_name = normal_form = unicodedata.normalize("NFKC", name)
        while new_name in new_names.values():
            new_name += "_"
        new_names[name] = new_name
        if new_name != normal_form:
            replacements[name] = new_name
    source = _IDENTIFIER.sub(lambda match: replacements.get(match[0], match[0]), source)
    return _parenthesize_chains(source), tuple(new_names[name] for name in input_names)


def _parenthesize_chains(source: str) -> str:
    """Version 1 accepted `0 < x & 3 < 2`, and wrote it for a `jit` function that had the parentheses."""
    if not re.search(r"[&|^]", source):
        return source
    try:
        tree = ast.parse(textwrap.dedent(source.lstrip("\ufeff")))
    except (SyntaxError, RecursionError):
        return source
    operands = list(list_bitwise_middle_operands(tree))
    for node, index in operands:
        node.comparators[index] = parenthesize(node.comparators[index])
    return ast.unparse(tree) if operands else source
