"""The built-in functions, by lower-case name. Each module adds its own when it is imported."""

from functools import lru_cache
from importlib import import_module
from threading import Lock

from guards.template.functions.registry import FUNCTIONS, Function

# The most used first. A small check is mostly loading, so it stops at the last one that its template needs.
_MODULES = (
    *("deployment", "text", "hashes", "resource_ids", "runtime", "numbers", "formatting", "objects", "arrays"),
    *("encodings", "lambdas", "dates", "uris", "networks"),
)
# A function is registered before the rest of its module has loaded, when no other thread may be handed it.
_LOADING = Lock()


@lru_cache(maxsize=1024)
def find(name: str) -> Function | None:
    with _LOADING:
        for module in _MODULES:
            if name in FUNCTIONS:
                break
            import_module(f"{__name__}.{module}")
        return FUNCTIONS.get(name)


def all_functions() -> dict[str, Function]:
    for module in _MODULES:
        import_module(f"{__name__}.{module}")
    return FUNCTIONS
