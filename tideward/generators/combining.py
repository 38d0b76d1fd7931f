"""How matrix and merge generators combine the parameter sets of their children."""

import orjson

from tideward.generators.errors import GeneratorError
from tideward.generators.parameters import Parameters, go_format, overlay
from tideward.objects import dig


def pair(first: Parameters, second: Parameters, *, go: bool) -> Parameters:
    """One cell of a matrix. In Go templates the first child wins a clash; the legacy form refuses one."""
    if go:
        return overlay(second, first)
    for key in sorted(first.keys() & second.keys()):
        if first[key] != second[key]:
            raise GeneratorError(
                f"both children give the parameter {key!r}, with different values. "
                "Rename one, or set `pathParamPrefix` on a Git generator"
            )
    return {key: go_format(value) for key, value in (first | second).items()}


def merge(children: list[list[Parameters]], keys: list[str], *, go: bool) -> list[Parameters]:
    """The first child's sets, each overridden by those of later children that have the same keys."""
    for number, child in enumerate(children[1:], 2):
        for key in keys:
            # It would match nothing, or the one set of the first child that lacks the key too.
            if any(_lookup(parameters, key) is None for parameters in child):
                raise GeneratorError(f"a parameter set of child {number} lacks the merge key {key!r}")
    merged, *others = (_by_keys(child, keys) for child in children)
    for other in others:
        for identity in merged.keys() & other.keys():
            base, top = merged[identity], other[identity]
            merged[identity] = overlay(base, top) if go else base | top
    return list(merged.values())


def _by_keys(sets: list[Parameters], keys: list[str]) -> dict[bytes, Parameters]:
    indexed: dict[bytes, Parameters] = {}
    for parameters in sets:
        identity = orjson.dumps({key: _lookup(parameters, key) for key in keys}, option=orjson.OPT_SORT_KEYS)
        if identity in indexed:
            raise GeneratorError(f"one child gives two parameter sets for the mergeKeys {identity.decode()}")
        indexed[identity] = parameters
    return indexed


def _lookup(parameters: Parameters, key: str) -> object:
    return parameters[key] if key in parameters else dig(parameters, *key.split("."))
