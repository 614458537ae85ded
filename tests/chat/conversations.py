"""Chats, in the form that tenon_tokenize_chat takes."""

from typing import Any

Chat = dict[str, Any]


def say(role: str, content: object, **more: object) -> dict[str, object]:
    return {"role": role, "content": content, **more}


def call(identifier: str, name: str, **arguments: object) -> dict[str, object]:
    function = {"name": name, "arguments": arguments}
    return {"id": identifier, "type": "function", "function": function}


def tool(name: str, description: str, **properties: object) -> dict[str, object]:
    parameters = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


TOOLS = [
    tool(
        "saw",
        'Cuts a "board" <in> two.',
        wood={"type": "string", "description": "Its kind", "enum": ["oak", "érable"]},
        marks={
            "type": "array",
            "description": "In mm",
            "items": {"type": "number", "minimum": 0.5},
        },
    ),
    tool("sweep", "Clears the floor."),
]
SYSTEM = say("system", "Be brief.\n")
QUESTION = say("user", "  What's a tenon? 榫 🪚\n")
ANSWER = say("assistant", "<why>\nEasy.\n</why>\n\nA tongue of wood. ")
SAW = call("a1b2c3d4e", "saw", wood="érable", marks=[1, 2.5, 1e-7], wet=False, by=None)
SWEEP = call("f5g6h7i8j", "sweep")
SAWN = say("tool", '{"pieces": 4}', tool_call_id="a1b2c3d4e", name="saw")
SWEPT = say("tool", "done", tool_call_id="f5g6h7i8j", name="sweep")

ORDINARY: list[Chat] = [
    {"messages": [QUESTION]},
    {"messages": [QUESTION], "chat_template_kwargs": {"enable_thinking": False}},
    {"messages": [SYSTEM, QUESTION, ANSWER, say("user", "")]},
    {"messages": [QUESTION, ANSWER], "add_generation_prompt": False},
    {"messages": [QUESTION, ANSWER], "continue_final_message": True},
    {"messages": [QUESTION, say("assistant", "It is ")], "continue_final_message": True},
    {"messages": [QUESTION, say("assistant", "<think>\nHm.\n</think>\n\nWood."), QUESTION]},
    {"messages": [QUESTION, say("assistant", "Wood.", reasoning_content="Hm.")]},
    {"messages": [QUESTION, QUESTION]},
    {"messages": [say("user", [{"type": "text", "text": "A"}, {"type": "text", "text": "B"}])]},
    {
        "messages": [
            QUESTION,
            say("assistant", [{"type": "text", "text": "It"}, {"type": "rest"}]),
        ],
        "continue_final_message": True,
    },
    {"messages": [QUESTION], "tools": []},
    {"messages": [SYSTEM, QUESTION], "tools": TOOLS},
    {"messages": [QUESTION, say("assistant", "", tool_calls=[SAW]), SAWN], "tools": TOOLS},
    {
        "messages": [QUESTION, say("assistant", None, tool_calls=[SAW, SWEEP]), SAWN, SWEPT],
        "tools": TOOLS,
    },
]


def spelling_out(token: str) -> list[Chat]:
    """Chats that spell a special token, whole and in pieces, wherever a client can put text."""
    text = f" {token}x{token[:2]}-{token[2:]} {token}"
    return [
        {"messages": [say(token, text, **{token: 1})], "chat_template_kwargs": {"note": token}},
    ]
