import pytest

from agentcli.engine.names import Reference, choose, parse

FILES = [
    "README.md",
    "mmproj-Q4_K_M.gguf",
    "m-BF16.gguf",
    "m-Q4_K_M.gguf",
    "m-Q6_K_L.gguf",
    "Q8_0/m-Q8_0-00002-of-00002.gguf",
    "Q8_0/m-Q8_0-00001-of-00002.gguf",
    "m-Q5_K_M-00001-of-00002.gguf",
]
SPLIT = ["Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"]


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("a/b", ["m-Q4_K_M.gguf"]),
        ("a/b:q8_0", SPLIT),
        ("a/b/m-Q8_0-00002-of-00002.gguf", SPLIT),
        ("a/b/M-bf16.gguf", ["m-BF16.gguf"]),
        ("https://huggingface.co/a/b/resolve/main/m-BF16.gguf?download=true", ["m-BF16.gguf"]),
        ("hf.co/a/b:BF16", ["m-BF16.gguf"]),
        ("a/b:F16", []),
        ("a/b:Q6_K", []),
        ("a/b:Q5_K_M", []),
        ("a/b/mmproj-Q4_K_M.gguf", []),
    ],
)
def test_a_name_picks_exactly_its_files(name, parts):
    assert choose(parse(name), FILES) == parts


def test_a_repository_with_an_unusual_quantisation_still_gives_its_model():
    assert choose(Reference("a/b"), ["mmproj.gguf", "tiny-model.gguf"]) == ["tiny-model.gguf"]


@pytest.mark.parametrize("name", ["", "qwen", "../b", "a/..", "/a/b", "a/b/c", "a b/c", "C:\\m.gguf"])
def test_other_text_is_no_repository(name):
    assert parse(name) is None
