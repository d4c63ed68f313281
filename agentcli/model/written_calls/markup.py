"""The tags of each family's chat template, as patterns. Every repeat is bounded, so little is held back."""

GAP = r"\s{0,40}"
NAME = r"[A-Za-z_][\w.-]{0,80}"
# minimax:, seed:, and DeepSeek's DSML mark in the spellings that tokenizers give it
SPACE = r"(?:[a-z]{1,12}:|[|｜]{1,2}DSML[|｜]{1,2} ?)?"
_CALLS = r"(?:tool_calls?|function_calls?|tool_use|tool_code|tool_request|TOOLCALL|calls)"
_SECTION = r"tool[▁_]calls?[▁_](?:section_)?"

# What stands before and after calls, by family.
_WRAPPERS = {
    "Hermes, Qwen, GLM, MiniMax, Seed, DSML": (rf"<{SPACE}{_CALLS}>", rf"</{SPACE}{_CALLS}>"),
    "Qwen2.5-Coder": (rf'<tools>(?={GAP}\{{{GAP}"name": ?"{NAME}",{GAP}"arguments")', r"</tools>"),
    "LM Studio": (r"\[TOOL_REQUEST\]", r"\[END_TOOL_REQUEST\]|\[/TOOL_REQUEST\]"),
    "Mistral": (r"\[TOOL_CALLS\]", r"\[/TOOL_CALLS\]"),
    "DeepSeek, Kimi, LFM": (rf"<[|｜]{_SECTION}(?:begin|start)[|｜]>", rf"<[|｜]{_SECTION}end[|｜]>"),
    "Gemma 4, Granite, Phi": (r"<\|tool_call\|?>", r"<tool_call\|>|<\|/tool_call\|>"),
    "FunctionGemma": (r"<start_function_call>", r"<end_function_call>"),
    "Llama": (r"<\|python_(?:tag|start)\|>", r"<\|(?:python_end|eom_id)\|>"),
}
OPEN = "(?:" + "|".join(opener for opener, _ in _WRAPPERS.values()) + ")"
_END_OF_TURN = (
    r"<\|(?:call|end|return|eot_id|eot|im_end|endoftext)\|>|<end_of_turn>|<turn\|>|<｜end▁of▁sentence｜>"
)
CLOSE = "(?:" + "|".join([*(closer for _, closer in _WRAPPERS.values()), _END_OF_TURN]) + ")"

FUNCTION = rf"<{SPACE}(?:function=|(?:function|invoke) name=)[\"']?(?P<name>{NAME})[\"']?(?: ?>|(?=\n))"
FUNCTION_END = rf"</{SPACE}(?:function|invoke|function_invocation)>"
PARAMETER_END = rf"</{SPACE}(?:parameter|arg_value)>"

# A result is the program's to write. From the model, it is an echo or an invention.
_RESULTS = r"(?:tool_response|tool_results?|tool_output|function_results?)"
RESULT = (
    rf"(?:<\|?{_RESULTS}\|?>|\[TOOL_RESULTS?\]|<start_function_response>|<\|observation\|>"
    r"|<｜tool▁outputs?▁begin｜>|<\|start\|>functions\.|<\|im_start\|>(?:user|tool))"
)
_RESULT_END = rf"</{_RESULTS}>|<tool_response\|>|\[(?:END_|/)TOOL_RESULTS?\]|<｜tool▁outputs?▁end｜>"
THOUGHT_END = r"(?:</think>|<channel\|>|\[/THINK\])"
_CHANNEL = r"(?:<\|start\|>assistant)?<\|channel\|>(?:final|commentary)<\|message\|>"
STRAY = rf"(?!</tools>)(?:{CLOSE}|{FUNCTION_END}|{PARAMETER_END}|{_RESULT_END}|{_CHANNEL})"

HARMONY = r"(?:<\|start\|>assistant ?)?(?:<\|channel\|>\w{1,12} ?)?(?:<\|constrain\|>)?(?<=[\w> ])to="
FENCE = r"```(?P<language>\w{0,12})[ \t]{0,4}\r?\n"

_QUOTED = rf"[\"'][\w.:-]{{1,80}}[\"']{GAP},{GAP}[\"']"
_FIRST_FIELDS = (
    rf"(?:name|tool|tool_name|function)[\"']{GAP}:{GAP}{_QUOTED}(?:arguments|parameters|args|params|input)[\"']",
    rf"(?:tool_calls?|function|function_call|arguments|parameters)[\"']{GAP}:{GAP}[\[{{]",
    rf"type[\"']{GAP}:{GAP}[\"'](?:function|tool_use)[\"']",
    rf"id[\"']{GAP}:{GAP}{_QUOTED}(?:type|function)[\"']",
)
_JSON = rf"(?:\[{GAP})?\{{{GAP}[\"'](?:{'|'.join(_FIRST_FIELDS)})"
KEYWORD = rf"\({GAP}\w{{1,40}} ?[=:]"
_AFTER_OPEN = rf"{GAP}(?:[{{\[<]|```|{NAME}(?:[(\[:]|{GAP}[{{<]))"

# The starts of calls. A tagged one says what it is; a bare one could be anybody's JSON or Python.
TAGGED = rf"{OPEN}{_AFTER_OPEN}|{FUNCTION}|(?=<){HARMONY}|```tool_(?:code|calls?|use)\s"


def bare(names: str) -> str:
    """`names` is a pattern for the names of the declared tools."""
    named = rf"(?:{names})(?:{KEYWORD}|\(\)|\[ARGS\]|{GAP}<arg_key>| ?\{{{GAP}\")"
    return rf"{_JSON}|\[{GAP}{NAME}{KEYWORD}|call:{NAME}\{{|{named}"
