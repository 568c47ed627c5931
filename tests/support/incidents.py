"""Sources for the tests of incidents."""

from tests.support.builders import builtin_agent


def pair(description, *, swapped=False):
    """Two agents. On a gateway, to swap their LLM routes takes three writes, of which the first parks one."""
    routes = ("two", "one") if swapped else ("one", "two")
    return [
        builtin_agent(name, route=route) | {"description": description}
        for name, route in zip(("sales", "support"), routes, strict=True)
    ]


def both(description):
    """The descriptions of `pair`, by id."""
    return {"sales": description, "support": description}
