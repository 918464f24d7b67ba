"""Write the sample of notebook 10, a scripted Codex session: `python -m tools.buried_story`.

The agent is told a rule and reads it in the code, buries it under a turn of debugging, breaks it, and is corrected.
"""

from ctxlab.locations import ROOT
from tests.scripts import Codex, source, text_of

RULE = "Never store a price as a float"
MONEY = [f"// {RULE}: keep whole cents.", "export function toCents(amount) {", *source("money", 60), "}"]
CART, TAX = source("cart", 220), source("tax", 140)
WHOLE, FLOAT = "let discount = Math.round((totalCents * percent) / 100);", "let discount = total * (percent / 100.0);"


def failure(attempt: int) -> str:
    frames = [f"    at step{n} (node_modules/runner/lib/queue.js:{attempt * 100 + n}:17)" for n in range(450)]
    return text_of(["FAIL test/checkout.test.js: timed out waiting for the tax service", *frames])


def story() -> Codex:
    s = Codex(overhead=9000, limit=258_400, id="buried-rule")
    s.prompt(f"We are adding discounts to the cart. {RULE}. Start by reading the code.")
    s.read("src/money.js", MONEY).read("src/cart.js", CART).say("Prices are whole cents. I will keep them so.")

    s.prompt("First, the checkout test is failing. Find out why.").read("src/tax.js", TAX)
    for attempt in range(1, 7):
        s.run("npm test", failure(attempt), code=1)
        s.read(f"src/service{attempt}.js", source(f"service{attempt}", 260))
    s.edit("src/tax.js", TAX[20:21], ["let timeout = settings.taxTimeout ?? 5000;"], TAX[18:20])
    s.run("npm test", "42 passed\n").commit().say("The tax service had no timeout. Fixed and committed.")

    s.prompt("Now add the percentage discount.")
    s.run("rg -n toCents src", f"src/money.js:2:{MONEY[1]}\n")
    s.edit("src/cart.js", [], [FLOAT], CART[98:100]).say("Added the discount.")

    s.prompt(f"No, that is wrong. I told you: {RULE.lower()}.")
    s.edit("src/cart.js", [FLOAT], [], CART[98:100]).edit("src/cart.js", [], [WHOLE], CART[98:100])
    s.run("npm test", "43 passed\n").commit().say("The discount is now in whole cents.")

    summary = "The cart has a discount, and the tests pass."
    s.say(summary).compact(f"Another language model started to solve this problem. {summary}")
    return s.prompt("Next, the shipping fees.").read("src/shipping.js", source("ship", 90)).say("I have read them.")


if __name__ == "__main__":
    story().save(ROOT / "data/stories", "buried-rule.jsonl")
