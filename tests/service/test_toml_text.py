"""Edits of a TOML text, against the same edits of its parsed document."""

import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeopt.service.config.toml_text import with_added, with_value

LAYOUTS = [
    '# one\n[tools.a]  # two\nx = 1\ny = "#=["\n\n# three\n[tools."b.c"]\nx = 2',
    '# one\ntools.a.x = 1\n# two\ntools."b.c" = { x = 2 }\ntools.a.y = 3\n# three\n[b]\nx = 1\n',
    '# one\n[tools]\n  a = { x = 1, y = [1, 2], z.w = 3 }  # two\n  "b.c".x = 2\n# three\n',
    '\ufeff# one\r\ntools = { a = { x = 1 }, "b.c" = { x = 2 } } # two\r\n# three\r\n',
    '[tools.a]\nx = 1\ny = """\n[tools.no]\nx = 5\n"""\n# one\n[other]\nm = [\n [1], # two\n]\n'
    '[[tools.a.modes]]\nx = 7\n# three\n[tools."b.c"]\nx = 2\n[tools."b.c".limits]\nx = 3\n',
]
NAMES = st.sampled_from(["a", "b.c", "1"]) | st.text(min_size=1, max_size=5)
VALUES = st.none() | st.integers(-9, 9) | st.floats(0, 1e9) | st.text(max_size=8)


def parsed(text):
    return tomllib.loads(text.removeprefix("\ufeff"))


@given(st.sampled_from(LAYOUTS), st.lists(st.tuples(NAMES, st.sampled_from("xy2"), VALUES)))
def test_the_text_says_what_the_edited_document_says_and_keeps_its_comments(text, edits):
    document, edited = parsed(text), text
    for name, key, value in edits:
        edited = with_value(edited, ("tools", name, key), value)
        if value is None:
            document["tools"].get(name, {}).pop(key, None)
        else:
            document["tools"].setdefault(name, {})[key] = value

    def filled(document):
        return document | {"tools": {k: v for k, v in document.get("tools", {}).items() if v}}

    assert filled(parsed(edited)) == filled(document)
    assert all(f"# {word}" in edited for word in ("one", "two", "three"))
    assert edited.count("\r\n") == edited.count("\n") * ("\r" in text)
    assert edited.startswith("\ufeff") == text.startswith("\ufeff")


@pytest.mark.parametrize("text", LAYOUTS)
@pytest.mark.parametrize("name", ["a", "b.c"])
def test_a_table_goes_whole_and_its_neighbours_comments_stay(text, name):
    document, edited = parsed(text), with_value(text, ("tools", name), None)
    del document["tools"][name]
    assert parsed(edited) == document
    assert "# one" in edited and "# three" in edited


@pytest.mark.parametrize("text", [*LAYOUTS, "tools = {a={}}", "tools = { a.x = '}', b = {} } # }"])
@pytest.mark.parametrize("name", ["a", "b.c", "new"])
def test_added_keys_leave_every_byte(text, name):
    values = {"7": "a }", "k": 2}
    document, edited = parsed(text), with_added(text, ("tools", name), values)
    document["tools"].setdefault(name, {}).update(values)
    rest = iter(edited)
    assert parsed(edited) == document and all(character in rest for character in text)
