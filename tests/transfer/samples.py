"""Small files in other products' formats."""

from itertools import pairwise

MARCH = 1709283600  # 2024-03-01T09:00:00Z
WHEN = "2024-03-01T09:00:00Z"


def chatgpt_message(role, *parts, content=None, **fields):
    content = content or {"content_type": "text", "parts": list(parts)}
    return {"author": {"role": role}, "content": content, "create_time": None, "recipient": "all"} | fields


def chatgpt_chat(id, *messages):
    ids = ["root", *(f"{id}-{n}" for n in range(len(messages)))]
    mapping = {"root": {"parent": None, "message": None}}
    for (parent, own), message in zip(pairwise(ids), messages, strict=True):
        mapping[own] = {"parent": parent, "message": message}
    return {"title": "T", "create_time": MARCH + 0.5, "mapping": mapping, "current_node": ids[-1], "id": id}


def chatgpt():
    picture = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://x"}
    chat = chatgpt_chat(
        "g",
        chatgpt_message("system", "", metadata={"is_visually_hidden_from_conversation": True}),
        chatgpt_message("user", content={"content_type": "user_editable_context", "user_profile": "Hidden"}),
        chatgpt_message("user", content={"content_type": "multimodal_text", "parts": [picture, "Tides?"]}),
        chatgpt_message("assistant", content={"content_type": "thoughts", "thoughts": [{"content": "Hm"}]}),
        chatgpt_message("assistant", '{"q": "Hull"}', recipient="web.run", create_time=MARCH + 60),
        chatgpt_message("tool", content={"content_type": "execution_output", "text": "High at 6."}),
        chatgpt_message(
            "assistant",
            'Six in \ue200entity\ue202["city","Hull",0]\ue201.【3†source】\ue200cite\ue202t0\ue201',
        ),
    )
    edited = chatgpt_message("user", "I live on the moon.", create_time=MARCH + 999)
    chat["mapping"]["edited"] = {"parent": "g-1", "message": edited}
    return [chat]


def claude_ai_message(id, parent, sender, *blocks, at=WHEN, **fields):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    message = {"uuid": id, "parent_message_uuid": parent, "sender": sender, "created_at": at}
    return message | {"text": "Hm", "content": content} | fields


def claude_ai():
    later = "2024-03-01T09:01:00Z"
    messages = [
        claude_ai_message("old", "none", "human", "I live on the moon."),
        claude_ai_message("u", "none", "human", "Tides?", at=later),
        claude_ai_message(
            "a",
            "u",
            "assistant",
            {"type": "thinking", "thinking": "Hm"},
            {"type": "tool_use", "name": "web_run", "input": {"q": "Hull"}},
            {
                "type": "tool_result",
                "name": "web_run",
                "content": [{"type": "knowledge", "text": "High at 6."}],
            },
            "Six in Hull.",
            at=later,
        ),
    ]
    return [{"uuid": "c", "name": "T", "created_at": WHEN, "chat_messages": messages}]


def claude_code_line(id, parent, role, content, **fields):
    line = {"type": role, "uuid": id, "parentUuid": parent, "sessionId": "k", "timestamp": WHEN}
    return line | {"message": {"role": role, "content": content}} | fields


def claude_code():
    line = claude_code_line
    call = {"type": "tool_use", "id": "t", "name": "web_run", "input": {"q": "Hull"}, "caller": {}}
    pdf = {"type": "document", "source": {"type": "base64", "data": "JVBERi0="}}
    output = [{"type": "text", "text": "High at 6."}, pdf]
    reminder = {"type": "text", "text": "<system-reminder>\nI am a robot.\n</system-reminder>"}
    return [
        {"type": "summary", "summary": "T", "leafUuid": "z"},
        line("0", None, "user", "Caveat: I am a robot.", isMeta=True),
        line("1", "0", "user", "<command-name>/model</command-name>\n<command-args></command-args>"),
        line("2", "1", "user", "I live on the moon."),
        line("3", "2", "assistant", [{"type": "text", "text": "Really?"}]),
        line("4", "1", "user", [reminder, {"type": "text", "text": "Tides?"}]),
        line("5", "4", "assistant", [{"type": "thinking", "thinking": "Hm", "signature": "s"}]),
        line("6", "5", "assistant", [call]),
        line("7", "6", "user", [{"type": "tool_result", "tool_use_id": "t", "content": output}]),
        line("8", "7", "user", "The story so far.", isCompactSummary=True),
        line("9", "8", "assistant", [{"type": "text", "text": "Six in Hull."}]),
    ]


def codex_line(kind="response_item", **payload):
    return {"timestamp": WHEN, "type": kind, "payload": payload}


def codex_message(role, text):
    return codex_line(type="message", role=role, content=[{"type": "input_text", "text": text}])


def codex():
    return [
        codex_line("session_meta", id="x", source="cli"),
        codex_message("developer", "Ask first."),
        codex_message("user", "# AGENTS.md instructions for /src\n\nAlways use tabs."),
        codex_message("user", "<environment_context>\n</environment_context>"),
        codex_message("user", "I live on the moon."),
        codex_message("assistant", "Really?"),
        codex_line("event_msg", type="thread_rolled_back", num_turns=1),
        codex_message("user", "# Context from my IDE setup:\n\na.py\n\n## My request for Codex:\nTides?\n"),
        codex_line("event_msg", type="user_message", message="Tides?"),
        codex_line(type="reasoning", summary=[], encrypted_content="e"),
        codex_line(type="function_call", name="web_run", arguments='{"q": "Hull"}', call_id="t"),
        codex_line(type="function_call_output", call_id="t", output="High at 6."),
        codex_message("assistant", "Six in Hull."),
    ]


def sharegpt():
    turns = [
        {"from": "Human", "value": "Tides?"},
        {"from": "function_call", "value": '{"name": "web_run", "arguments": {"q": "Hull"}}'},
        {"from": "observation", "value": "High at 6."},
        {"from": "GPT", "value": "Six in Hull."},
    ]
    return [{"id": 0, "timestamp": MARCH * 1000, "conversations": turns}]


TABLE = """Conversation ID,Sender,Message,Timestamp,tool_calls,tool_call_id
s,USER,Tides?,2024-03-01T10:00:00+01:00,,
s,Assistant,,,"[{""id"": ""t"", ""function"": {""name"": ""web_run"", ""arguments"": {""q"": ""Hull""}}}]",
s,Tool,High at 6.,,,t
s,AI,Six in Hull.,,,
"""
