"""Rules about the infrastructure group of a Container Apps environment."""

from guards.model.facts import Facts

ENVIRONMENT = "microsoft.app/managedenvironments"


def concerns(facts: Facts) -> bool:
    """All but a template at the gate that has no environment."""
    if facts.phase != "planned" or facts.expansion is None:
        return True
    return any(resource.type.lower() == ENVIRONMENT for resource in facts.expansion.declared)
