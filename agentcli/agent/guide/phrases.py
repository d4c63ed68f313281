"""The English that the planner knows."""

import re

_EXTENSIONS = (
    "py|js|mjs|cjs|jsx|ts|tsx|c|h|cc|cpp|hpp|rs|go|rb|java|sh|html|css|md|rst|txt|json|ya?ml|toml|ini|cfg|conf|csv|xml"
    "|sql|log|bak|example"
)
NEW_NAME = re.compile(
    rf"(?<![\w@*./-])(?:(?:[\w.-]+/)*[\w.-]*\w\.(?:{_EXTENSIONS})|\.[a-z][\w-]+|Makefile|Dockerfile)(?![\w/-]|\.\w)"
    r"|(?<= as )[\w./-]*\w\.[a-z]\w*"
    r"|(?<=file called )[\w./-]*\w|(?<=file named )[\w./-]*\w|\b[A-Z]{4,}(?= file)"
    r"|\b(?:AUTHORS|CONTRIBUTORS|CODEOWNERS|VERSION|LICEN[CS]E|NOTICE|CHANGELOG|Procfile|Gemfile)\b(?!\.\w)"
)
MAKES = re.compile(
    r"\b(?:create|make|write|add|start|generate|produce|draft|build|need|want|new|called|named)\b"
    r"(?: \S+){0,4} [`\"']?$",
    re.I,
)
MAKES_A_FILE = re.compile(
    r"\b(?:create|generate|(?:make|write|start) an?|new file)\b(?!.*\b(?:in|to|inside) $)", re.I
)
NAMES_A_NEW_FILE = re.compile(
    r"^(?:create|generate|make|write|start) (?:me )?an? (?:\S+ ){0,3}(?:file|script|module|page)\b"
    r"|\b(?:in|into|to|as) a (?:\S+ ){0,2}file\b|^(?:create|write) (?:\S+ ){0,2}tests? for\b",
    re.IGNORECASE,
)
ONLY_ASKS = re.compile(r"\W*(?:wh\w+|how|is|are|was|does|did|has|explain|tell|show)\b", re.IGNORECASE)
ONLY_USES = re.compile(
    r"\W*(?:please )?(?:apply|check|verify|validate|review|compare|inspect|open|print)\b", re.I
)
USES = re.compile(r"\W*(?:please )?(?:use|using|with|ask|call)\b", re.IGNORECASE)
TESTS_FAIL = re.compile(r"\b(?:fail\w*|broke\w*|red|throws?|crash\w*|errors?|pass(?:es|ing)?|green)\b", re.I)
GOES_INTO = re.compile(r"\b(?:into|to|in|as)(?: (?:a|the|new|file))* [`\"']?$", re.IGNORECASE)
REPOINTS = re.compile(r"\b(?:change|update|set|replace|point|rename|switch|link|should)\b", re.IGNORECASE)
READ_FROM = re.compile(
    r"\b(?:from|out of|using|like|as in|based on|read|see|check|match(?:es)?|look (?:at|in))(?: the)? $", re.I
)
# What follows these is looked at and never changed, even if it is the only file that is named.
ONLY_READ = re.compile(
    r"\b(?:according to|based on|match(?:es)?|same as(?: in)?|(?:agrees?|consistent|in line|in sync) with|taken from"
    r"|(?:given|stated|specified|recorded) in|look (?:\S+ )?up (?:\S+ ){0,4}in|summary of)(?: the)? [`\"]?$",
    re.IGNORECASE,
)
_FILE_WORDS = r"(?: (?:the|that|this|file|old|unused|empty|stale|leftover|obsolete|script))* "
MOVES = re.compile(rf"\b(rename|move|mv|copy|cp|duplicate){_FILE_WORDS}$", re.IGNORECASE)
BACKS_UP = re.compile(r"\b(?:back ?up|(?:backup|copy) of) [`\"]?$", re.IGNORECASE)
DESTINATION = re.compile(
    r"(?: file)? (?:over )?(?:to|into|as|under|->|→)(?: (?:a|the|new|folder|directory|called|named))* "
    r"[`\"']?([\w./-]*[\w/])[`\"']?( (?:sub)?(?:folder|directory|dir))?",
    re.IGNORECASE,
)
DELETES = re.compile(rf"\b(?:delete|remove|rm|erase|trash|get rid of){_FILE_WORDS}$", re.IGNORECASE)
IT = re.compile(
    r"\b(?:(?P<deletes>delete|remove|get rid of)|(?P<moves>rename|move)) (?:it|that|the file)\b",
    re.IGNORECASE,
)
LISTS = re.compile(r"\b(?:add|list|mention|remove|delete|drop) $", re.IGNORECASE)
NEXT_CHANGE = re.compile(
    r"(?:,? (?:and|then) (?:also )?|[.;] (?:[Aa]lso|[Tt]hen),? )(?=(?:add|append|change|set|fix|remove|delete|drop)\b)"
)
STRIKES = re.compile(
    r"\b(?:remove|delete|drop|take out|get rid of) (?:(?!all|every|from|of|in)\S+ ){0,4}"
    r"(?:line|bullet|row|entry|item|setting|import|comment)\b",
    re.IGNORECASE,
)
DELETES_A_FILE = re.compile(
    r"\b(?:delete|remove|get rid of) ((?:\w+ ){1,4}(?:file|log|script|backup|dump))(?:[.?!,]|$| (?:in|please)\b)",
    re.I,
)
SAVES_OUTPUT = re.compile(r"\b(?:save|write|put|store|redirect)\b.{0,20}\b(?:output|what it prints)\b", re.I)
SPARES = re.compile(
    r"\b(?:(?:don'?t|not|never|without) (?:touch|chang|edit|modif)\w*|leave|except|but not|other than|apart from)"
    r"(?: (?:in|for|the|file))* [`\"]?$",
    re.IGNORECASE,
)
REFERS_BACK = re.compile(r"\b(?:both|them|there|too|also|as well|each)\b", re.IGNORECASE)
LISTED = re.compile(r",? (?:and |or )?")
RUNS = re.compile(r"(?:run|execute|launch)(?:ning)?\b", re.IGNORECASE)
ASKS_OUTPUT = re.compile(r"\b(?:prints?|outputs?|when (?:you |I )?run|if (?:you |I )run)\b", re.IGNORECASE)
_VALUE = r"""(?:"([^"\n]+)"|`([^`\n]+)`|'([^'\n]+)'|([^\s"`']*[^\s"`'.,;:?!]))"""
SUBSTITUTIONS = (
    re.compile(rf"\bfrom {_VALUE} to {_VALUE}", re.I),
    re.compile(rf"\breplace {_VALUE} (?:with|by) {_VALUE}", re.I),
    # Only a phrase: one word in quotes may be a key, whose value is meant. So it is in "the colour of".
    re.compile(
        rf"""\bchange (?:(?!(?:of|for|on|in|at|under) )\w+ ){{0,3}}(?="[^"\s]+ ){_VALUE} to (?="){_VALUE}""",
        re.IGNORECASE,
    ),
)
NEGATED = re.compile(r"(?:\b(?:not|never|without|dont)|n['’]t)\b(?:(?![.,;:] |\n| but ).)*$", re.IGNORECASE)
_NAME = r"`?([A-Za-z_]\w*)(?:\(\))?`?"
RENAMES = re.compile(
    rf"\brename (?:(?:the|function|method|variable|class|constant|macro|helper) )*{_NAME}"
    rf"(?: \S+){{0,4}}? (?:to|as|->|→) {_NAME}"
    rf"|\b(?:call it|rename it to|be (?:called|named|renamed to)) {_NAME}",
    re.IGNORECASE,
)
EVERYWHERE = re.compile(
    r"\b(?:everywhere|across|throughout|all|every|callers?|usages?|uses|wherever|both)\b", re.I
)
CONVERTS = re.compile(r"\b(?:to|as|into) (?:an? )?(?:\S*\.)?(?:pdf|docx|png|word document)\b", re.IGNORECASE)
FORBIDS_AN_ACT = re.compile(r"\b(?:don'?t|not|never) (?:delete|remove|rm|move|rename|run)\b", re.IGNORECASE)
