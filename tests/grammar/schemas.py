"""Schemas, each with documents that satisfy it and keep its order of properties."""

from typing import Any

Schema = dict[str, Any]
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def record(required: str, **properties: object) -> Schema:
    return {"type": "object", "properties": properties, "required": required.split()}


def array(items: object, **more: object) -> Schema:
    return {"type": "array", "items": items, **more}


TREE = {
    "$defs": {"a/node": record("size", size=WHOLE, parts=array({"$ref": "#/$defs/a~1node"}))},
    "$ref": "#/$defs/a~1node",
}
CHAIN = record("next", next={"anyOf": [{"$ref": "#"}, {"type": "null"}]})
SHAPES = {
    "anyOf": [
        record("id kind width", id=WHOLE, kind={"const": "board"}, width=WHOLE),
        record("id kind", id=WHOLE, kind={"const": "dowel"}, note=TEXT),
    ]
}

EXAMPLES: list[tuple[Schema, list[object]]] = [
    ({}, [None, True, -0.5, "", [[], {}], {"a": {"b": [1, "c"]}}]),
    ({"type": "object"}, [{}, {"": 1e-7, "é": [None, False]}]),
    (TEXT, ['a "b" \\ / \b\n\0\x7f', "é€榫🪚\ud7ff\ue000\U0010ffff", "the mortise and the tenon"]),
    (TEXT | {"minLength": 2, "maxLength": 3}, ["ab", "🪚é\n"]),
    (TEXT | {"maxLength": 20}, ["", "the mortise and then"]),
    (TEXT | {"minLength": 18}, ["the mortise and it", "the mortise and the tenon"]),
    (WHOLE, [0, -7, 10**30]),
    ({"type": ["number", "null"]}, [None, 0, 1.25, -1e100, 3e-9]),
    ({"type": "boolean", "title": "Dry", "default": True}, [True, False]),
    ({"enum": ["oak", "oaken", "é/\n", 1, 12, None, [True]]}, ["oak", "oaken", "é/\n", 1, 12]),
    ({"enum": ["oak", 1, 2.0, 2.5], "type": "integer"}, [1, 2.0]),
    ({"allOf": [{"const": None}]}, [None]),
    (array(WHOLE, minItems=1), [[1], [1, 2, 3]]),
    (array(TEXT, minItems=2, maxItems=3), [["a", "b"], ["a", "", "c"]]),
    (array(False, prefixItems=[WHOLE, TEXT]), [[], [1], [1, "a"]]),
    (array(TEXT, prefixItems=[WHOLE], minItems=3), [[1, "a", "b"], [1, "a", "b", "c"]]),
    (array(True, maxItems=0), [[]]),
    (record("", a=WHOLE, ab=TEXT, c=True), [{}, {"ab": ""}, {"a": 1, "c": []}, {"c": 0}]),
    (
        record("b", a=WHOLE, b=TEXT, never=False, c=WHOLE) | {"additionalProperties": False},
        [{"b": ""}, {"a": 1, "b": "x", "c": 2}],
    ),
    (record("a z", a=TEXT) | {"additionalProperties": WHOLE}, [{"a": "", "z": 1}]),
    (record("", **{"": WHOLE, 'é"': TEXT, "type": TEXT}), [{"": 1, 'é"': "", "type": ""}]),
    ({"type": "object", "additionalProperties": array(WHOLE)}, [{}, {"a": [], "b": [1]}]),
    (record("a", a=WHOLE, loop=record("x", x={"$ref": "#/properties/loop"})), [{"a": 1}]),
    (TREE, [{"size": 1}, {"size": 1, "parts": [{"size": 2, "parts": [{"size": 3}]}, {"size": 4}]}]),
    (CHAIN, [{"next": None}, {"next": {"next": {"next": None}}}]),
    (SHAPES, [{"id": 1, "kind": "board", "width": 2}, {"id": 1, "kind": "dowel", "note": "x"}]),
]
