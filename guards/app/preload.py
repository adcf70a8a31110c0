"""Imports what the app otherwise imports on first use. Call it from one thread, before any other can need those.

When two threads first import overlapping packages, such as azure.core, Python can fail one of them with a deadlock.
"""

from importlib import import_module
from pkgutil import walk_packages

_PACKAGES = ("guards.app", "guards.cloud", "guards.rules", "guards.sinks", "guards.template", "guards.watch")


def everything() -> None:
    import_module("azure.identity")
    for package in map(import_module, _PACKAGES):
        for module in walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
