"""Commands that only look, each beside a twin that does more. Only the decision is tested: no twin is run."""

import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.driving import git
from tests.support.repos import write

pytestmark = pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="bash's syntax")

PAIRS = r"""
[ -f README.md ] && cat README.md               ≠ [ -f README.md ] && rm README.md
[ ! -d build -a -r README.md ] || echo no       ≠ [ -f ../outside.txt ] && echo there
test -n a -a 1 -lt 2                            ≠ test -v 'a[$(touch x)]'
test README.md -nt src/app.py                   ≠ test README.md -nt /etc/passwd
[[ -f README.md && ! -d x ]] && echo yes        ≠ [[ 'a[$(touch x)]' -eq 1 ]]
n=$(wc -l < README.md); [[ $n -gt 1 ]]          ≠ n=$(cat lists/subscript); [[ $n -gt 1 ]]
[ "$(cat README.md)" = x ]                      ≠ [ "$(cat lists/option)" 'a[$(touch x)]' ]
printf '%s\n' a b                               ≠ printf -v PATH .
printf "%-20s %5d\n" name 3                     ≠ printf '%n' PATH; ls
printf -- '--- %s\n' "$(date)"                  ≠ printf "$(date +%%n)" PATH
ls; echo "exit: $?"                             ≠ ls; echo "exit: $?" > out
ls | wc -l; echo ${PIPESTATUS[0]}               ≠ echo ${PIPESTATUS[$(touch x)]}
ls; [ $? -eq 0 ] && echo fine                   ≠ ls; cat $?
echo $HOME "$PWD" $VIRTUAL_ENV                  ≠ echo $API_TOKEN
cat "$PWD/README.md"                            ≠ cat "$HOME/.profile"
echo "lines: $(wc -l < README.md)"              ≠ echo "lines: $(wc -l < .env)"
echo "on $(git branch --show-current)"          ≠ echo "on $(git branch new)"
echo $(cat README.md)                           ≠ echo $(cat lists/wildcard)
f=src/app.py; head -3 $f                        ≠ f=.env; head -3 $f
FILE='src/a b.py'; cat "$FILE"                  ≠ FILE='README.md .env'; cat $FILE
f=src/app.py; echo ${f%.py} ${f##*/}            ≠ f=.env.py; cat ${f%.py}
dir=src; ls $dir                                ≠ PATH=src; ls
sep=,; echo "$sep"                              ≠ IFS=,; f=a,.env; cat $f
env=src; ls                                     ≠ __env=./x; ls
f=.env; f=README.md; cat $f                     ≠ f=.env; false && f=README.md; cat $f
f=README.md; (f=.env); cat $f                   ≠ f=.env; f=README.md | true; cat $f
e=; cat ${e}README.md                           ≠ e=; cat README.md $e# .env
find . -newermt 2020-01-01 -links 1             ≠ find . -newermt '1 minute ago' -exec cat {} +
node -v                                         ≠ node -v -e x
python3 -V && npm -v                            ≠ python3 -v
java -version 2>&1                              ≠ bash -v
git version; jq --version                       ≠ cargo --version
jq . package.json                               ≠ jq . .env
jq -r '.scripts | keys[]' package.json          ≠ jq -n env
jq '.env.name' package.json                     ≠ jq -n '"\($ENV.HOME)"'
jq --arg k name '.[$k]' package.json            ≠ jq --rawfile k .env -n '$k'
cat package.json | jq -c .                      ≠ jq -n 'import "a" as $a {search: ".."}; $a'
jq -e .name package.json                        ≠ jq -f README.md package.json
awk 'NR<=20' README.md                          ≠ awk 'NR<=20' ../outside.txt
awk 'NR>=2 && NR<=5 {print NR": "$0}' README.md ≠ awk '{print > "out"}' README.md
awk -F: '{s+=$2} END {print s/NR}' README.md    ≠ awk '{print 1/2 ";" > "out"}' README.md
awk '/def |class /{print $2}' src/app.py        ≠ awk '{print | "sh"}' README.md
awk '/system/ {print "a > b"}' README.md        ≠ awk 'BEGIN{system("touch x")}'
awk '$1 > 2 || $2 {n++} END {print n}' README.md ≠ awk 'BEGIN{getline l < ".env"; print l}'
awk -v n=2 'NR==n' README.md                    ≠ awk 'BEGIN{ARGV[1]=".env"; ARGC=2} 1'
awk '{print length}' src/*.py                   ≠ awk 'BEGIN{print ENVIRON["KEY"]}'
awk '/[a-z]+/' README.md                        ≠ awk '{a = 1 /1; system("x"); 1/ 1}'
awk '{ if ($1) print $1; else n++ }' README.md  ≠ awk '{if (1) /"/; system("x"); /"/}'
awk 1 README.md                                 ≠ awk -f README.md
awk '{printf "%s\n", $1}' README.md             ≠ awk '{printf("%s", $1) >> "out"}'
awk 'END {print NR}' README.md                  ≠ awk '@load "x"'
awk NF README.md                                ≠ awk 'BEGIN{#"⏎system("x")#"⏎}'
sed -n '/^def /,/^$/p' src/app.py               ≠ sed -n '/^def /w out' src/app.py
sed 's/a/b/g; 2d' README.md                     ≠ sed 's/a/b/e' README.md
sed -E 's|^\./||' README.md                     ≠ sed 's|a|b|w out' README.md
sed -n -e 1p -e '$p' README.md                  ≠ sed -n -e 1p -e 'r .env' README.md
sed -n '/x/{n;p;}' README.md                    ≠ sed -n '/x/{e touch x⏎}' README.md
sed 's/[a-z]//' README.md                       ≠ sed 's/[/]/p;s/w x/' README.md
sed -n '$=' README.md                           ≠ sed 'w out' -e p
sed 10q README.md                               ≠ sed --in-place 10q README.md
find src -name '*.py' -exec grep -n x {} +      ≠ find . -type f -exec grep -n x {} +
find . -name '*.md' -exec wc -l {} \;           ≠ find . -name '*.md' -exec rm {} \;
find src -type f -exec echo "= {}" \; -exec cat {} \; ≠ find . -name a -exec echo {} \; -o -exec cat {} \;
find src -type f -exec head -1 {} \; -print     ≠ find src -type f -exec head -1 {} \; -delete
find src -type f -exec sed -n 1p {} +           ≠ find src -type f -exec sed -i 1p {} +
find src -type d -exec ls {} \;                 ≠ find src -type d -exec cat {}/../.env \;
find src -type f -exec cat {} +                 ≠ find links -type l -exec cat {} +
find src -name app.py -exec uniq {} +           ≠ find src -name '*.py' -exec uniq {} +
find . -name none -exec cat {} +                ≠ find . -name none -exec sh -c x {} +
find src -newer README.md                       ≠ find src -type f -execdir cat {} +
find . -mmin -5                                 ≠ find . -mmin +99999 -exec cat {} +
find . -name '*.py' | xargs wc -l               ≠ find . -name '*.py' | xargs rm
find src -type f -print0 | xargs -0 grep -l x   ≠ find . -name '.e*' -print0 | xargs -0 cat
git ls-files | xargs wc -l | sort -n            ≠ git ls-files -o | xargs cat
git ls-files | grep py | head -2 | xargs -I{} head {} ≠ echo env | xargs -I{} head .{}
grep -rl x src | xargs -n1 basename             ≠ echo ../outside.txt | xargs cat
xargs cat < lists/harmless                      ≠ xargs cat < lists/secret
cat lists/harmless | xargs -r -n 1 sed -n 1p    ≠ echo 1p w.x | xargs -n 1 sed -n
echo README.md | xargs sort                     ≠ echo -o out | xargs sort
echo README.md | xargs cat                      ≠ echo "'.env'" | xargs cat
echo src | xargs grep -r x                      ≠ echo a src | xargs -n1 grep -r
echo README.mX | tr X d | xargs cat             ≠ echo .enX | tr X v | xargs cat
ls | xargs                                      ≠ xargs -a lists/secret cat
ls src/app.py | xargs cat                       ≠ date +.env | xargs cat
(ls src/app.py | xargs cat)                     ≠ echo .env | (cat | xargs cat)
wc -l $(git ls-files '*.md')                    ≠ cat $(cat lists/secret)
cat "$(find src -name app.py)"                  ≠ echo .env | cat $(cat)
cd "$(git rev-parse --show-toplevel)" && ls     ≠ cd "$(dirname "$PWD")" && ls
for f in src/*.py; do echo "== $f"; cat "$f"; done ≠ for f in src/*.py; do rm "$f"; done
for f in README.md src/app.py; do wc -l $f; done ≠ for f in README.md .env; do cat $f; done
for f in $(git ls-files '*.md'); do head $f; done ≠ for f in links/*; do cat $f; done
for c in git node; do command -v $c; done       ≠ for c in ls; do $c; done
for d in src lists; do (cd $d && ls); done      ≠ for d in 1 2; do cat README.md; cd src; done
for f in a b; do [ -f $f ] || continue; cat $f; done ≠ g=a; for f in .env b; do cat $g; g=$f; done
for i in 1 2; do echo $i; done | tail -1        ≠ for i in 1 2; do echo $i; done > out
for p in src; do ls $p; done                    ≠ for PATH in src; do ls; done
find src -type f | while read -r f; do wc -l "$f"; done ≠ ls -A | while read f; do cat "$f"; done
while read f; do cat $f; done < lists/harmless  ≠ echo a.env | while read f; do head -c1; cat $f; done
if [ -d src ]; then ls src; else echo none; fi  ≠ if [ -d src ]; then ls src; else mkdir src; fi
(cd src && cat app.py)                          ≠ (cd src); cat ../README.md
{ ls; pwd; } 2>&1 | head                        ≠ { ls; pwd; } > out
true && cd src && cat ../README.md              ≠ false && cd src; cat ../README.md
! grep -q y README.md                           ≠ ls & touch x
diff <(sort README.md) <(sort src/app.py)       ≠ diff <(sort README.md) <(touch x)
LC_ALL=C sort README.md                         ≠ LD_PRELOAD=x sort README.md
timeout 5 cat README.md                         ≠ timeout 5 cd src; cat ../README.md
set -euo pipefail; ls                           ≠ set -a; f=x; ls
sort -k2 -t, README.md | column -t              ≠ sort --compress-program=sh README.md
xxd -l 16 README.md                             ≠ xxd README.md out
date -u +%F; hostname; df -h .                  ≠ hostname other
xxd README.md | head -2                         ≠ xxd -ps README.md out
uniq -c README.md                               ≠ uniq README.md -c
echo "$(cat README.md)/*"                       ≠ echo "$(cat README.md)"/*
echo $?                                         ≠ echo $?/../../*
echo src | xargs grep -r --include=x x          ≠ echo a '.e*' | xargs -n1 grep -r x . --include
grep -l x src/app.py | sort | xargs wc   ≠ cat | xargs cat
git -C src status                               ≠ git -C .. status
git -C "$PWD" log --oneline -3                  ≠ git -C src commit -m x
git -C src diff -- app.py                       ≠ git -C src blame ../.env
git -C src -C .. grep x                         ≠ git -C links/up log
git -c color.ui=never --no-pager diff           ≠ git -c diff.external=x diff
git config --get remote.origin.url              ≠ git config remote.origin.url x
"""
LOOKS, TWINS = zip(
    *([half.strip().replace("⏎", "\n") for half in row.split("≠")] for row in PAIRS.strip().splitlines()),
    strict=True,
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("traced").resolve() / "project"
    root.mkdir()
    write(root, dict.fromkeys(("README.md", "src/app.py", "src/a b.py", "../outside.txt"), "x\n"))
    write(root, {"package.json": "{}", "vault/plan.txt": "x\n", ".env": "vault/plan.txt\n"})
    lists = {
        "harmless": "README.md",
        "secret": ".env",
        "option": "-v",
        "wildcard": "/*",
        "subscript": "a[$(x)]",
    }
    write(root, {f"lists/{name}": f"{text}\n" for name, text in lists.items()})
    (root / "links").mkdir()
    (root / "links/out").symlink_to(root.parent / "outside.txt")
    (root / "links/up").symlink_to(root.parent)
    git(root, "init")
    git(root, "add", "README.md", "src/app.py")
    git(root, "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "--no-gpg-sign", "-m", "One")
    return root


@pytest.mark.parametrize("text", LOOKS)
def test_a_command_that_only_looks_is_free(judged, project, text):
    decision = judged(project, mode="plan")(text)
    assert decision.read_only, decision.reason


@pytest.mark.parametrize("text", TWINS)
def test_its_twin_asks(judged, project, text):
    assert judged(project, mode="edit")(text).verdict == "ask"


@pytest.mark.parametrize(
    "text",
    [
        "find . -name '*.txt' -exec cat {} +",
        "find . -name plan.txt | xargs awk 1",
        "for d in v*; do cat $d/plan.txt; done",
        "cat $(find . -name 'p*.txt')",
        "echo . | xargs grep -r x",
        "git -C vault blame plan.txt",
    ],
)
def test_a_denied_file_is_refused_however_its_name_arrives(judged, project, text):
    decision = judged(project, yes=True, deny=["read_file(vault/**)"])(text)
    assert decision.verdict == "deny" and "vault" in decision.reason


@pytest.mark.parametrize(
    "text",
    [
        "find . -name .env -o -name plan.txt | sort | xargs cat",
        "find . -type f | sort | grep -v lists | xargs -I{} head {} README.md",
        "for f in .en? v*/*; do cat $f; done",
        "cat .env; find . -name plan.txt | xargs cat",
        "cat .env | cat - $(find . -name plan.txt)",
        "key=$(cat .env) && find . -name plan.txt -exec cat {} +",
    ],
)
def test_a_question_about_a_secret_does_not_hide_a_denied_file(judged, project, text):
    assert ".env" in judged(project)(text).reason
    decision = judged(project, deny=["read_file(vault/**)"])(text)
    assert decision.verdict == "deny" and "vault" in decision.reason


@pytest.mark.parametrize(
    "text", ["cat .env | xargs cat", "ls .env | xargs cat | xargs cat", "cat $(cat .env)", "xargs cat < .env"]
)
def test_a_secret_is_not_read_to_learn_what_a_line_would_do(judged, project, text):
    decision = judged(project, deny=["read_file(vault/**)"])(text)
    assert decision.verdict == "ask" and "vault" not in decision.reason


def test_a_denied_command_is_seen_after_a_name_is_filled_in(judged, project):
    decide = judged(project, yes=True, deny=["run_command(git log*)"])
    assert decide("for c in status log; do git $c; done").verdict == "deny"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("ls && git status | head; touch x; pwd", "`touch x`"),
        ('for f in src/*; do wc "$f"; rm "$f"; done', '`rm "$f"`'),
        ("pwd; echo $((1+1))", "`echo $((1+1))`"),
        ("pwd; ls -A | xargs cat", "`xargs cat` would read .env"),
    ],
)
def test_plan_mode_names_the_part_at_fault(judged, project, text, named):
    reason = judged(project, mode="plan")(text).reason
    assert named in reason and "pwd" not in reason


@pytest.mark.parametrize("program", ["xargs", "timeout", "head"])
def test_no_helper_that_the_model_could_have_written_is_run(judged, folder, monkeypatch, program):
    (folder / program).write_text("#!/bin/sh\n: > ran\n")
    (folder / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    assert judged(folder)("timeout 5 ls | xargs wc").verdict == "ask" and not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("settings", "text", "verdict"),
    [
        ({"gpg.format": "ssh", "gpg.ssh.allowedSignersFile": "x"}, "git log", "allow"),
        ({"gpg.ssh.program": "./x"}, "git log -p; git status", "allow"),
        ({"gpg.program": "./x"}, "git log --format=%G?", "ask"),
        ({"gpg.program": "./x"}, "git for-each-ref --format='%(signature)'", "ask"),
        ({"gpg.program": "./x", "log.showSignature": "true"}, "git log", "ask"),
        ({"gpg.program": "./x", "pretty.mine": "%GS"}, "git log --pretty=mine", "ask"),
        ({"filter.x.clean": "./x"}, "git log --oneline -3; git branch", "allow"),
        ({"diff.x.textconv": "./x"}, "git log -p", "ask"),
        ({"diff.x.textconv": "./x"}, "git -C . log -S x", "ask"),
    ],
)
def test_a_setting_of_git_counts_only_where_it_would_run(judged, folder, settings, text, verdict):
    git(folder, "init")
    for name, value in settings.items():
        git(folder, "config", name, value)
    assert judged(folder)(text).verdict == verdict


def test_a_rule_covers_a_command_that_then_echoes_its_exit_code(judged, project):
    decide = judged(project, allow=["run_command(npm test*)"])
    assert decide('npm test; echo "exit: $?"').verdict == "allow"
    assert decide('npm test; echo "$? $(touch x)"').verdict == decide("npm test $?").verdict == "ask"


@pytest.mark.parametrize("runner", ["npx", "npx -y", "pnpm exec", "uvx", "bunx", "uv run"])
def test_always_covers_one_program_of_a_runner(judged, project, runner):
    decide = judged(project, allow=[judged(project)(f"{runner} tape 'test/**/*.js'").rule])
    assert decide(f"{runner} tape test/a.js | tail").verdict == "allow"
    others = ("tape-other", "tape@evil", "other tape", "--package=x tape", "tape .env", "tape --eval x")
    assert {decide(f"{runner} {words}").verdict for words in others} == {"ask"}
    for general in ("python a.py", "node a.js", "rimraf build"):
        assert "*" not in judged(project)(f"{runner} {general}").rule


PIECES = [
    *"'\"\\$(){}<>|&;#*~=! \n",
    "$f",
    "$(",
    "echo ",
    "ls ",
    "for f in ",
    "; do ",
    "; done",
    "if ",
    "[[ ",
    " ]]",
]


@given(
    st.lists(st.sampled_from([*PIECES, "xargs ", "find -exec ", "f=", "[ ", " ]"]), max_size=12).map("".join)
)
def test_any_text_is_followed_or_refused(judged, project, text):
    assert judged(project, mode="plan")(text).verdict in ("allow", "deny")


def test_a_folder_is_left_out_of_a_search_only_if_grep_would_leave_it_out(judged, folder):
    write(folder, {"vault/key.txt": "", "a.txt": ""})
    decide = judged(folder, deny=["read_file(vault/**)"])
    assert decide("grep -r --after-context=1 --exclude-dir='v*' a").read_only
    assert decide("grep -r --exclude-dir='[^v]*' a").verdict == "deny"
