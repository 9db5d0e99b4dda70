"""Commands, flags, public names and routes may be added, and never removed or changed."""

import pytest


def broken(old, new):
    for owner, parameters in old.items():
        if owner not in new:
            yield f"{owner} is gone"
            continue
        for name, was in parameters.items():
            now = new[owner].get(name)
            if now is None:
                yield f"{owner} lost {name}"
            elif not _accepts_as_much(was, now):
                yield f"{owner}: {name} was {was} and is {now}"
        for name, now in new[owner].items():
            if name not in parameters and now["required"]:
                yield f"{owner} has a new required {name}"


def _accepts_as_much(was, now):
    free = {"required", "default"} if was["required"] else set()
    if was.get("repeatable") is False:
        free.add("repeatable")
    if was.get("kind") == "KEYWORD_ONLY" and now["kind"] == "POSITIONAL_OR_KEYWORD":
        free.add("kind")
    return all(key in now and now[key] == was[key] for key in was.keys() - free)


@pytest.mark.parametrize("part", ["commands", "names"])
def test_commands_and_names_only_grow(maker, stored, part):
    assert list(broken(stored("surface.json")[part], maker.surface("review.db")[part])) == []


def test_routes_only_grow(maker, stored):
    assert set(stored("surface.json")["routes"]) <= set(maker.surface("review.db")["routes"])


def test_a_breaking_change_is_noticed():
    optional, required = {"required": False, "default": 1}, {"required": True}
    old = {"f": {"a": optional}}
    assert not list(broken(old, {"f": {"a": optional, "b": optional}, "g": {"c": required}}))
    changed = [{}, {"a": required}, {"a": optional | {"default": 2}}, old["f"] | {"b": required}]
    for new in [{}, *({"f": parameters} for parameters in changed)]:
        assert list(broken(old, new))
