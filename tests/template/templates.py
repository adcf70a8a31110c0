"""Small builders for the evaluator's tests."""

import pytest

from guards.model.template import Source, Target, TemplateError
from guards.template.expand import expand

SUBSCRIPTION = "00000000-0000-0000-0000-000000000001"
OTHER_SUBSCRIPTION = "00000000-0000-0000-0000-000000000002"
GROUP = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/rg"
TARGET = Target(None, SUBSCRIPTION, "rg", "westeurope", "main", "mg")
SITE = "Microsoft.Web/sites"


def template(*resources, **sections):
    return {"resources": list(resources), **sections}


def resource(name, kind=SITE, **more):
    return {"type": kind, "apiVersion": "2023-01-01", "name": name, **more}


def module(name, inner, values=None, scope="inner", **more):
    properties = {
        "expressionEvaluationOptions": {"scope": scope},
        "parameters": {key: {"value": value} for key, value in (values or {}).items()},
        "template": inner,
    }
    return resource(name, "Microsoft.Resources/deployments", properties=properties, **more)


def linked(name, more=None, **link):
    return resource(name, "Microsoft.Resources/deployments", properties={"templateLink": link}, **(more or {}))


def loop(count, name="i"):
    return {"name": name, "count": count}


def outputs(**values):
    return {name: {"type": "object", "value": value} for name, value in values.items()}


def strings(*names):
    return {name: {"type": "string"} for name in names}


class Files:
    """Linked templates, by relative path or template spec ID."""

    def __init__(self, **documents):
        self.documents = documents

    def relative(self, parent, path):
        return self.template_spec(path)

    def is_mapped(self, url):
        return False

    def at_url(self, url):
        return None

    def url_of(self, source):
        return None

    def template_spec(self, spec_id):
        return Source(spec_id, self.documents[spec_id]) if spec_id in self.documents else None


def expanded(document, parameters=None, target=TARGET, **options):
    return expand(Source("main.json", document), parameters or {}, target, **options)


def refusal(document, parameters=None, **options):
    with pytest.raises(TemplateError) as caught:
        expanded(document, parameters, **options)
    return caught.value


def evaluated(expression, target=TARGET, **values):
    """Each keyword is a parameter that takes any value."""
    document = template(parameters={name: {} for name in values}, outputs=outputs(v=f"[{expression}]"))
    return expanded(document, values, target).outputs["v"]


def names(expansion):
    return [each.label.rpartition("/")[2] for each in expansion.deployed() if not each.type.endswith("/deployments")]
