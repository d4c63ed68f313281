"""Deciding whether something may be sent to an address."""

from urllib.parse import urlsplit

from agentcli.policy.decision import Decision, allow_flag
from agentcli.policy.rules import Rule, Rulebook, wildcard_match

FETCH = "fetch_url"


def decide(url: str, tool: str, rules: Rulebook, *, yes: bool) -> Decision:
    host = urlsplit(url).netloc

    def covering(book: tuple[Rule, ...]) -> Rule | None:
        own = (rule for rule in book if rule.tool in (FETCH, tool))
        return next((rule for rule in own if not rule.pattern or wildcard_match(rule.pattern, host)), None)

    if rule := covering(rules.deny):
        return Decision("deny", rule.denial)
    if rule := covering(rules.allow):
        return Decision("allow", f"the rule {rule}")
    wanted = str(Rule(FETCH, host))
    return (
        Decision("allow", "--yes") if yes else Decision("ask", "", f"--yes or {allow_flag(wanted)}", wanted)
    )
