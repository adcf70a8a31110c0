"""Rules about resources that are deleted or replaced."""

from guards.model.facts import Facts
from guards.model.run import Run


def concerns(facts: Facts) -> bool:
    """All but an incremental deployment at the gate."""
    return facts.phase != "planned" or type(facts.run) is not Run
