"""Makes a shell program from a seed. `generate.py SEED` prints it.

The programs end, touch only their working directory, and do not depend on timing: a function calls
only earlier ones, loops count, and the reader of a pipe reads all of it. The grammar steers clear
of bash's own faults, such as two list expansions within one pair of quotes. Odd seeds take
their turn among the grammars in topics.py.
"""

import random
import re
import sys

from topics import TOPICS

# In a rule, «name» stands for one of that name's rules. The rules before None nest no further.
GRAMMAR = {
    "var": ["a", "b", "c", "u"],
    "int": ["i", "j"],
    "digit": ["0", "1", "2", "3", "7"],
    "offset": ["«digit»", " -«digit»", "«int»%4"],
    "text": ["x", "ab", "abcab", "B", "é", "a.b", "-1", "a:b::c", "10", "/p/q", "k"],
    "loose": ["«text»", "", " ", "a b", "  a  b ", "*", "a*", "?", "[ab]", ": x :", "a\\\\b", "\t"],
    "pattern": ["«text»", "*", "?", "a*", "*b", "[a-c]", "[!a]*", "*[[:space:]]", "?*?", "'*'",
                '"$«var»"', "$«var»", "*.*", "+(a|b)", "@(ab|x)*", "?(a)b", "\\?"],
    "list": ["@", "*", "v[@]", "v[*]"],
    "subject": ["«var»", "«var»", "«list»", "v[«digit»]", "m[«text»]", "1", "2"],
    "parameter": [
        "$«var»", "${«subject»}", "$«int»", "$#", "$?", "${#«subject»}", "${!v[@]}",
        "${«subject»«trim»«pattern»}", "${«subject»«swap»«pattern»/«text»}",
        "${«subject»«case»}", "${«var»:«offset»}", "${«var»:«offset»:«digit»}",
        "${v[@]:«digit»:«digit»}", "${@:1:«digit»}", "${«var»@Q}", None,
        "${«var»«default»«inner»}", "$((«sum»))", "$(«output»)", "$( «list of commands» )"],
    "trim": ["#", "##", "%", "%%"],
    "swap": ["/", "//", "/#", "/%"],
    "case": ["^", "^^", ",", ",,"],
    "default": ["-", ":-", "+", ":+", ":="],
    "inner": ["«text»", '"«loose»"', "$«var»", '"$«var»"', "x y", ""],
    "piece": ["«text»", "'«loose»'", '"«loose»"', "«parameter»", '"«parameter»"', '"«parameter»"',
              '"«text» «parameter» $«var»"', "$'\\t\\x41'", "\\*"],
    "word": ["«piece»", "«piece»", "«piece»«piece»"],
    "words": ["«word»", "«word» «word»", "«word» «word» «word»", "{p,q}«text»", "{1..3}"],
    "sum": ["«digit»", "«int»", "$#", "${#«var»}", "0x1f", "2#101", None,
            "«sum» «operator» «sum»", "(«sum»)", "(«sum») / 3", "(«sum») % 5", "!«sum»", "~«sum»",
            "(«sum» ? «sum» : «sum»)", "(«int» += «digit»)", "(«int»++)", "(--«int»)"],
    "operator": ["+", "-", "*", "<", ">=", "==", "!=", "&", "|", "^", "&&", "||"],
    "format": ["%s", "%5s|", "%-4s|", "%.0s", "%q ", "%s=%s,", "%b"],
    "output": ["show «words»", "show «words»", "echo «words»", "printf '«format»\\n' «words»",
               "printf '%03d %x\\n' $((«sum»)) $((«sum»))"],
    "condition": ["-n «word»", "-z «word»", "«word» == «pattern»", "«word» != «pattern»",
                  "«int» -lt «digit»", "-v «var»", '«word» =~ ^(a|b)+(.*)$', None,
                  "! «condition»", "( «condition» || «condition» )", "«condition» && «condition»"],
    "test": ["true", "false", "[[ «condition» ]]", '[ "$«var»" = «text» ]', '[ -n "$«var»" ]',
             "((«sum»))", "[ $«int» -gt «digit» ]"],
    "change": ["«var»=«word»", "«var»+=«word»", "«int»=$((«sum»))", "v=(«words»)", "v+=(«words»)",
               "v[«digit»]=«word»", "m[«text»]=«word»", "unset «var»", "unset 'v[«digit»]'",
               "set -- «words»", "shift", "IFS=«separators»", "printf -v «var» '«format»' «words»",
               "read «raw» «var» «var» <<<\"$«var»«loose»\"", "read -ra v <<<\"«loose»«loose»\"",
               "declare «var»=«word»", "export «var»", "set «sign»o pipefail", "set «sign»f"],
    "separators": ["' '", ":", "': '", "''", "$' \\t\\n'", "$' \\t\\n'"],
    "raw": ["", "-r", "-n 3", "-d :"],
    "sign": ["-", "+"],
    "ending": [";;", ";;", ";&", ";;&"],
    "command": [
        "«output»", "«output»", "«change»", "«change»", "«test»", "«call»", None,
        "«command» && «command»", "«command» || «command»", "{ ! «test»; }",
        "if «test»; then «list of commands»; else «list of commands»; fi",
        "for «var» in «words»; do «loop body»; done",
        "for n in 1 2 3; do «loop body»; done",
        "case «word» in «pattern») «command» «ending» «pattern» | «pattern») «command» ;; esac",
        "{ «list of commands»; }", "( «list of commands» )", "( «command»; exit «digit» )",
        "( set -e; «list of commands»; echo survived )",
        "( trap 'echo bye $?' EXIT; «list of commands» )",
        "{ «list of commands»; } | while IFS= read -r line; do show \"$line\"; done",
        "{ «list of commands»; } | cat", "{ { «output»; } >.file; cat .file; }",
        "«var»=«text» eval 'show \"$«var»\"'", "«var»=$( «list of commands» )"],
    "loop body": ["«list of commands»", "«test» && continue; «command»",
                  "«command»; «test» && break"],
    "list of commands": ["«command»", "«command»; «command»", "«command»; echo $?"],
    "function body": ["«list of commands»", "local «var»=«word»; «list of commands»",
                      "local «var»; «test» && return «digit»; «command»"],
}

OPENING = """exec 2>/dev/null
show() { printf '<%s>' "$@"; echo; }
"""
PROLOGUE = """shopt -s extglob
declare -A m=([k]=kv)
a='ab cab' b=:x:é c= i=1 j=5 v=(p 'q r' '')
set -- one 't wo'
"""
EPILOGUE = 'show "$?" "${a-}" "${b-}" "${c-}" "${u-}" "$i" "$j" "${v[@]}" "$@"\n'


def generate(seed):
    chooser = random.Random(seed)
    topic = TOPICS[seed // 2 % len(TOPICS)] if seed % 2 else {}
    grammar = dict(GRAMMAR, call=[":"]) | topic

    def expand(name, depth):
        rules = grammar[name]
        if None in rules:
            split = rules.index(None)
            rules = rules[:split] + (rules[split + 1:] if depth > 0 else [])
            depth -= 1
        return re.sub("«(.*?)»", lambda found: expand(found[1], depth), chooser.choice(rules))

    if topic:
        lines = [expand("line", 1) + "\necho $?" for _ in range(4)]
        return OPENING + "\n".join([expand("prologue", 1), *lines, expand("epilogue", 1), ""])
    lines = []
    for name in ("f", "g"):
        lines.append(f"{name}() {{ {expand('function body', 1)}; }}\n")
        grammar["call"] = grammar["call"] + [f"{name} «words»"]
    lines += [expand("command", 3) + "\n" for _ in range(8)]
    return OPENING + PROLOGUE + "".join(lines) + EPILOGUE


if __name__ == "__main__":
    print(generate(int(sys.argv[1])), end="")
