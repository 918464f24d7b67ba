"""Write small transcripts whose usage is exactly the o200k_base count of what they hold."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

import ctxlab
from ctxlab.context.tokens import count_tokens
from ctxlab.locations import SAMPLES

CASES = Path(__file__).parent / "cases"
RECORDINGS = {
    "codex": SAMPLES / "codex/session.jsonl",
    "codex-code": SAMPLES / "codex-code/session.jsonl",
    "claude": SAMPLES / "claude/session.jsonl",
    "openclaw": SAMPLES / "openclaw/openclaw-agent.sqlite",
    "hermes": SAMPLES / "hermes/state.db",
}
# Round prices, so that answers can be worked out by hand: a fresh token costs 10, a cached one 1, an output token 0.
PRICES = {"*": {"input": 10e6, "cache_read": 1e6, "output": 0}}
WORDS = "cart price stock order total label query width frame cache token route color".split()  # noqa: SIM905


def filler(tokens):
    text = " word" * tokens
    assert count_tokens(text[:5000]) == min(tokens, 1000)
    return text


def source(name, lines):
    pick = random.Random(name).choice
    return [f"let {pick(WORDS)}{name}{n} = {pick(WORDS)}.{pick(WORDS)}({n});" for n in range(lines)]


def text_of(lines):
    return "".join(f"{line}\n" for line in lines)


def main(table):
    return table.filter(thread="main")


def labels_at(s, call):
    return dict(s.composition.filter(call=call).select("label", "tokens").rows())


def assert_adds_up(s):
    sums = s.composition.group_by("call").agg(pl.col("tokens").sum()).sort("call")
    assert sums.rows() == s.calls.select("call", "input_tokens").rows()
    assert s.composition["tokens"].min() >= 0
    last = s.calls.row(-1, named=True)
    assert s.window(call=last["call"])["tokens"].sum() == last["input_tokens"]
    json.dumps(s.summary(), allow_nan=False)


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records), encoding="utf-8")
    return path


class Codex:
    """Each method but `prompt` is one call, which reads the previous window from the cache."""

    def __init__(self, overhead=1000, cwd="/srv/shop", limit=100_000, id="thread-1", **meta):
        self.records, self.time = [], datetime(2026, 6, 1, tzinfo=UTC)
        self.overhead = self.window = overhead
        self.cached = self.total = self.calls = 0
        self.record("session_meta", id=id, cwd=cwd, **meta)
        self.record("event_msg", type="task_started", model_context_window=limit)
        self.model("gpt-5.5")

    def record(self, kind, **payload):
        self.time += timedelta(seconds=1)
        self.records.append({"timestamp": self.time.isoformat(), "type": kind, "payload": payload})
        return self

    def model(self, name):
        self.cached = 0
        return self.record("turn_context", model=name)

    def idle(self, minutes):
        self.time, self.cached = self.time + timedelta(minutes=minutes), 0
        return self

    def prompt(self, text="Go on."):
        self.window += count_tokens(text)
        return self.record("response_item", type="message", role="user", content=[{"type": "input_text", "text": text}])

    def _bill(self, output):
        self.total, self.calls = self.total + self.window + output, self.calls + 1
        usage = {"input_tokens": self.window, "cached_input_tokens": self.cached, "output_tokens": output}
        self.record(
            "event_msg",
            type="token_count",
            info={"last_token_usage": usage, "total_token_usage": {"total_tokens": self.total}},
        )
        self.cached, self.window = self.window, self.window + output

    def say(self, text="Done.", times=1):
        for _ in range(times):
            self.record(
                "response_item", type="message", role="assistant", content=[{"type": "output_text", "text": text}]
            )
            self._bill(count_tokens(text))
        return self

    def tool(self, name, arguments, output, tokens=None):
        call_id, custom = f"call_{self.calls + 1}", isinstance(arguments, str)
        body = {"input": arguments} if custom else {"arguments": json.dumps(arguments)}
        self.record(
            "response_item", type="custom_tool_call" if custom else "function_call", name=name, call_id=call_id, **body
        )
        self._bill(tokens or count_tokens(f"{name}\n{next(iter(body.values()))}"))
        self.window += count_tokens(output if isinstance(output, str) else "".join(output))
        parts = output if isinstance(output, str) else [{"type": "input_text", "text": part} for part in output]
        return self.record("response_item", type="function_call_output", call_id=call_id, output=parts)

    def run(self, command, output="", code=0):
        return self.tool("exec_command", {"cmd": command}, f"Process exited with code {code}\nOutput:\n{output}")

    def output(self, tokens, command="make"):
        """A call of exactly 10 tokens with a result of exactly `tokens`."""
        return self.tool("exec_command", {"cmd": command}, filler(tokens), tokens=10)

    def read(self, path, lines, start=1, end=None):
        return self.run(f"sed -n '{start},{end or len(lines)}p' {path}", text_of(lines[start - 1 : end]))

    def edit(self, path, old, new, before=(), after=()):
        marked = [
            mark + line for mark, lines in ((" ", before), ("-", old), ("+", new), (" ", after)) for line in lines
        ]
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n{text_of(marked)}*** End Patch"
        return self.tool("apply_patch", patch, f"Success. Updated the following files:\nM {path}\n")

    def commit(self):
        return self.run("git commit -am 'Fix it'", f"[main {self.calls:07x}] Fix it\n 1 file changed\n")

    def compact(self, summary="Another language model started to solve this problem. So far so good."):
        self.window, self.cached = self.overhead + count_tokens(summary), 0
        history = [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": summary}]}]
        return self.record("compacted", message=summary, replacement_history=history)

    def save(self, folder, name="session.jsonl"):
        return write_lines(folder / name, self.records)

    def load(self, folder, **options):
        return ctxlab.load(self.save(folder), **options)


class Claude:
    """Records are chained to the last one, unless `parent` says otherwise. Usage is given, not counted."""

    def __init__(self, session="session-1", start=0):
        self.records, self.session, self.last, self.start = [], session, None, start

    def record(self, kind, parent=..., **fields):
        uuid = f"{self.session}-{len(self.records)}"
        time = datetime(2026, 6, 1, tzinfo=UTC) + timedelta(seconds=self.start + len(self.records))
        common = {"sessionId": self.session, "cwd": "/srv/shop", "timestamp": time.isoformat()}
        self.records.append(
            {"type": kind, "uuid": uuid, "parentUuid": self.last if parent is ... else parent} | common | fields
        )
        self.last = uuid
        return self

    def prompt(self, content="Go on.", **fields):
        return self.record("user", message={"role": "user", "content": content}, **fields)

    def answer(self, tokens, *blocks, output=10, stop="end_turn", written_1h=0, **usage):
        usage |= {"input_tokens": tokens, "output_tokens": output}
        if written_1h:
            usage |= {
                "cache_creation_input_tokens": written_1h,
                "cache_creation": {"ephemeral_1h_input_tokens": written_1h},
            }
        content = list(blocks) or [{"type": "text", "text": "Done."}]
        message = {"id": f"msg-{self.session}-{len(self.records)}", "model": "claude-sonnet-4-5", "stop_reason": stop}
        return self.record("assistant", message=message | {"role": "assistant", "content": content, "usage": usage})

    def tool(self, tokens, name, arguments, result, failed=False, **details):
        call_id = f"toolu_{len(self.records)}"
        self.answer(tokens, {"type": "tool_use", "id": call_id, "name": name, "input": arguments}, output=40)
        block = {"type": "tool_result", "tool_use_id": call_id, "content": result, "is_error": failed}
        return self.prompt([block], toolUseResult=details)

    save, load = Codex.save, Codex.load
