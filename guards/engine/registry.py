"""Finds the rules. A module in a family's folder that defines `RULE`, and is named for its id, needs no registering."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path

from guards import rules
from guards.engine.plugins import LoadFailure, installed_rules
from guards.model.facts import Facts
from guards.rules.rule import Rule


class Registry(Mapping[str, Rule]):
    """By id. A built-in rule is imported when it is first asked for, since loading is most of a small check's time."""

    def __init__(self) -> None:
        files = (file for file in sorted(Path(rules.__path__[0]).glob("*/*.py")) if b"\nRULE" in file.read_bytes())
        self.families = {file.stem.replace("_", "-"): f"{rules.__name__}.{file.parent.name}" for file in files}
        """Of the built-in rules."""
        self.plugins = installed_rules(self.families)
        self._loaded = dict(self.plugins)

    def __getitem__(self, rule_id: str) -> Rule:
        if rule_id not in self._loaded:
            self._loaded[rule_id] = import_module(f"{self.families[rule_id]}.{rule_id.replace('-', '_')}").RULE
        return self._loaded[rule_id]

    def __contains__(self, rule_id: object) -> bool:
        return rule_id in self.families or rule_id in self.plugins

    def __iter__(self) -> Iterator[str]:
        return iter([*self.families, *self.plugins])

    def __len__(self) -> int:
        return len(self.families) + len(self.plugins)

    def concerned(self, facts: Facts) -> list[Rule]:
        """Leaves out, unloaded, the families whose package has a `concerns` that says no."""
        packages = map(import_module, set(self.families.values()))
        idle = {
            package.__name__ for package in packages if hasattr(package, "concerns") and not package.concerns(facts)
        }
        return [self[rule_id] for rule_id in self if self.families.get(rule_id) not in idle]


all_rules = cache(Registry)


def built_in_rules() -> dict[str, Rule]:
    return {rule_id: all_rules()[rule_id] for rule_id in all_rules().families}


def is_broken(rule_id: str) -> bool:
    """It may be a rule of a plug-in that could not be loaded, so the policy's settings for it cannot be checked."""
    broken = {rule.id for rule in all_rules().plugins.values() if isinstance(rule.check, LoadFailure)}
    return rule_id in broken or (bool(broken) and rule_id not in all_rules())
