"""The logs of agents that ctxlab does not read, so that none is taken for another's."""

from ctxlab.readers.io.values import Record, mapping


def other_agent(record: Record) -> str | None:
    if "sessionId" in record and "uuid" in record and "parts" in mapping(record.get("message")):
        return "Qwen Code"
    if "sessionId" in record and "projectHash" in record:
        return "Gemini CLI"
    if record.get("type") == "session.start" and "sessionId" in mapping(record.get("data")):
        return "Copilot CLI"
    return None
