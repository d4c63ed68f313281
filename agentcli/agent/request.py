"""What code can tell of a request from its wording. It knows English; in doubt it says nothing."""

import re

_POLITE = re.compile(
    r"^(?:\W|please|pls|kindly|hey|hi|ok(?:ay)?|and|now|also|then|just|quick(?:ly| one| question)?"
    r"|(?:can|could|would|will) (?:you|u)(?: mind)?|i(?:'d| would) like (?:you )?to|i (?:want|need) (?:you )?to"
    r"|we (?:need|have|want) to|let'?s|go ahead and)+",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"(?:what|whats|which|who|whose|where|why|how|explain|describe|summari[sz]e"
    r"|(?:tell|show|give|remind) me|let me know|report|find out|look up|count|know|i wonder)\b",
    re.IGNORECASE,
)
_ASKS_WHETHER = re.compile(
    r"(?:is|are|was|were|does|do (?!not)|did|has|when (?:is|does|do|did|was)|should (?:i|we))\b", re.I
)
_OUGHT = re.compile(
    r"\b(?:shoul?d|must|ought to|needs?|has to|supposed to|instead of|typo|misspel\w+|is (?:missing|wrong)|new file"
    r"|i(?:'d| would)? (?:like|want) (?:it|a|an|the))\b| (?:->|→) ",
    re.IGNORECASE,
)
_TELLS = re.compile(
    r"(?:hello|good \w+|thanks?|bye|great|nice|my|i am|i'm|here is|here's|say|remember|note that)\b", re.I
)
_CHANGES = re.compile(
    r"(?:add|append|insert|create|make|write|save|put|change|set|update|bump|edit|replace|switch|turn|fix|correct"
    r"|repair|implement|refactor|rename|move|copy|remove|delete|drop|increase|decrease|raise|lower|enable|disable"
    r"|convert|extract|pull|sort|document|mention|comment|uncomment|get (?:rid|them|it|the tests)|call it|take out"
    r"|generate|swap|back up|fill in|bring|tick|mark|lengthen|shorten|extend|adjust|tweak"
    r"|amend|reword|reflect|link|note (?:it|the)|use|strip|clear|reduce|double|rewrite|mv|rm"
    r"|give (?!me|us)(?:the )?\S+(?: \S+)? an?|wrap|simplify|rework)(?:ing)?\b",
    re.IGNORECASE,
)
_PLACE = re.compile(  # "In app.py change …", with no comma
    r"^(?:in|inside|within) (?!wh)(?:the )?(?:file )?\S+ (?:(?:file|function|class|method) )?(?:please )?",
    re.I,
)
_OBJECT = re.compile(r" (?:(?:the|an?|all|every|this|that)\b|[\"'`])", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.!?:;,](?:\s+|$)|\n+|\s[-–—]\s|\s(?:and then|and|then|so)\s")
_FORBIDS = re.compile(
    r"\b(?:don'?t|do not|without|no need to) (?:chang|edit|modif|touch|fix)\w* any", re.IGNORECASE
)
_TESTS_PASS = re.compile(
    r"\b(?:tests?|specs?|suite|pytest|test_\w+\.py)\b[^.?!\n]{0,40}\b(?:pass(?:es|ing)?|green|succeeds?)\b"
    r"|\bfix\b[^.?!\n]{0,30}\b(?:failing|broken|red) (?:\w+ )?tests?\b"
    r"|(?:\b|unit|py)(?:tests?|test_\w+\.py)\b[^.?!\n]{0,30}\b(?:fail(?:s|ing)?|red|broke)\b"
    r".{0,200}\b(?:fix|pass|green)",
    re.IGNORECASE | re.DOTALL,
)
_READ = 2000  # characters at each end; the middle of a long message is pasted material


def clauses(text: str) -> list[str]:
    """The parts of a request, each without its courtesies."""
    text = text if len(text) <= 2 * _READ else f"{text[:_READ]}\n{text[-_READ:]}"
    return [bare for part in _CLAUSE_END.split(text) if (bare := _without_courtesies(part))]


def wants_change(text: str) -> bool:
    if _FORBIDS.search(text[:_READ]):
        return False
    parts = clauses(text)
    if any(map(_CHANGES.match, parts)):
        return True
    # After a place, the verb may be a function's name: "In app.py update crashes. Why?"
    verbs = [verb for part in parts if (verb := _CHANGES.match(_PLACE.sub("", part)))]
    if any(_OBJECT.match(verb.string, verb.end()) for verb in verbs):
        return True
    return bool(verbs or _OUGHT.search(text[:_READ])) and not asks(text)


def asks(text: str) -> bool:
    """It asks something, whatever else it wants."""
    sentences = (clauses(sentence) for sentence in re.split(r"(?<=[.!?])\s+", text[: 2 * _READ]))
    return any(
        _ASKS.match(c) or (n == 0 and _ASKS_WHETHER.match(c))
        for parts in sentences
        for n, c in enumerate(parts)
    )


def is_question(text: str) -> bool:
    return asks(text) and not wants_change(text)


def is_small_talk(text: str) -> bool:
    """It greets, thanks or tells, and asks for no work."""
    said = clauses(text.partition("\n\n")[0])
    return all(_TELLS.match(clause) for clause in said) and not wants_change(" ".join(said))


def wants_passing_tests(text: str) -> bool:
    return bool(_TESTS_PASS.search(text[: 2 * _READ])) and not is_question(text)


def _without_courtesies(clause: str) -> str:
    lead = _POLITE.match(clause)
    # "history" does not start with "hi".
    whole_words = lead and not (lead[0][-1:].isalnum() and clause[lead.end() : lead.end() + 1].isalnum())
    return clause[lead.end() :] if lead and whole_words else clause.strip()
