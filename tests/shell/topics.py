"""Grammars for the corners of the language, in the notation of generate.py.

A program is a topic's prologue and then some of its lines. Each adds to the main grammar, and like
it steers clear of bash's own faults: bash 5.2 crashes on some declarations, and loses or invents
variables when an assignment through a nameref fails.
"""

NAMEREFS = {
    "prologue": ["s=text e=; a=(p o); declare -A m=([k]=v [0]=z); declare -i n=3; "
                 "declare -u up=A\nreadonly ro=1; declare -n r=«target»"],
    "target": ["s", "e", "u", "a", "m", "n", "up", "ro", "'a[1]'", "'a[5]'", "'m[k]'", "'a[n-2]'"],
    "ref": ["r", "r", "q"],
    "value": ["1+1", "s", "x", "''", "'a b'", "7"],
    "attribute": ["-i", "-l", "-x", "-a", "-A", "+i", "+x", "-g", "-t"],
    "use": ["$«ref»", "${«ref»-U}", "${«ref»[0]}", "${«ref»[1]}", "${«ref»[@]}", "${#«ref»}",
            "${#«ref»[@]}", "${!«ref»}", "${!«ref»[@]}", "${«ref»@a}", "${«ref»@Q}", "${«ref»:1}",
            "$((«ref» + 1))", "${«ref»^^}"],
    "step": ["declare -n q=«target»", "declare -n q=r", "declare +n q", "«ref»=«value»",
             "«ref»+=«value»", "«ref»[1]=7", "«ref»=(1 2)", "«ref»+=(3 4)",
             "declare «attribute» «ref»", "declare -x «ref»=«value»", "export «ref»", "unset «ref»",
             "unset -n «ref»", "unset 'r[1]'", "read «ref» <<<«value»", "read -a «ref» <<<'x y'",
             "printf -v «ref» %s «value»", "((«ref»++))", 'show "«use»"', "show «use»",
             "[[ -v «ref» ]]", "[[ -R «ref» ]]", "for «ref» in s n; do show \"«use»\"; done",
             "declare -p «ref»"],
    "line": ["«step»", "«step»", "«step»", "declare -n all='a[@]'; show \"$all\" \"${all[@]}\"",
             "f() { local -n q=«target»; «step»; «step»; }; f",
             "f() { local s=in; «step»; declare -p s; }; f"],
    "epilogue": ["declare -p s e u a m n up ro r q x"],
}

DECLARATIONS = {
    "prologue": ["s=text; a=(p q); declare -A m=([k]=v); declare -i n=3; w='y=1 x'"],
    "declarer": ["declare «flags»", "declare «flags»", "typeset «flags»", "export «mark»"],
    "mark": ["", "", "-a", "-A", "-n", "--"],
    "plain": ["i", "l", "u", "c", "x", "t"],
    "letter": ["a", "A", "«plain»", "«plain»", "«plain»"],
    "flags": ["", "-«letter»", "-«letter»", "-«letter»«plain»", "-«letter» --"],
    "whole": ["«name»", "«name»=«value»", "«name»=(1 2)"],
    "name": ["s", "a", "m", "n", "x", "x"],
    "value": ["", "1+1", "Ab", "s", "'(1)'", "'2 + 3'"],
    "operand": ["«name»", "«name»", "«name»=«value»", "«name»=«value»", "«name»+=«value»", "a[1]",
                "a[1]=«value»", "'m[k]=2'", "«name»=()", "«name»=(1 2)", "«name»+=([3]=Z)", "$w",
                '"$w"', "1x", "''", "=", "'«name»['"],
    "line": ["( declare -r«letter» «whole»; echo $?; declare -p s a m n x )",
             "( readonly «mark» «operand»; echo $?; declare -p s a m n x )",
             "( declare -n r=«value»; echo $?; declare -p r )", "declare +«letter» «name»",
             "declare -«plain» +«plain» «name»=«value»",
             "f() { local z; declare -g«plain» z=«value»; }; f", "«declarer» «operand»",
             "«declarer» «operand» «operand»",
             "f() { local «flags» «operand»; echo $?; declare -p s a m n x; }; f",
             "f() { declare «flags» «operand»; echo $?; declare -p s a m n x; }; f",
             "x=t «declarer» s=$x"],
    "epilogue": ["declare -p s a m n x y z"],
}

LAST_ARGUMENT = {
    "prologue": ["f() { show \"$_\"; : inner; }; g() { return 3; }; echo ': sourced' >s; : start"],
    "last": ["a", "'b c'", "''", "$u", "{p,q}", '"$_"', "x=1"],
    "step": [": «last»", "true a «last»", "x=1", "x=$(: a)", "x=1 : «last»", "f «last»", "g «last»",
             "/bin/true «last»", "nothing «last»", "eval : «last»", ". ./s «last»", "[[ a ]]",
             "((1))", "declare v=(1)", "declare x=«last»", "v=(1 2)", ">out", ": «last» >out",
             ": «last» <no", "command : «last»", "h() { :; }", "_=set", "unset _", "export x",
             "let i=1", None, "( «step» )", "{ «step»; }", "«step» | :", "«step» & wait",
             "for i in a; do «step»; done", "case a in a) «step» ;; esac", "! «step»",
             "trap ': trapped' ERR; «step»"],
    "line": ['«step»; show "$_"', '«step»\nshow "${_-U}"'],
    "epilogue": [""],
}

RETURN_TRAPS = {
    "prologue": ["echo 'echo in; return 4' >s; g() { «inside»; }; "
                 "f() { «inside»; «call g»; «inside»; }"],
    "trap": ["trap 'echo R«digit» $? ${FUNCNAME-top}' RETURN", "trap - RETURN",
             "trap 'echo once; trap - RETURN' RETURN", "trap 'echo $1; false' RETURN"],
    "inside": ["«trap»", "«trap»", ":", "false", "return «digit»", ". ./s"],
    "call g": ["g", "g", ":", "(g)", "echo $(g)"],
    "line": ["«trap»", "trap '' RETURN", "f a", "f a", "g b", ". ./s", "set «sign»T",
             "declare -ft f", "declare -ft g", "(f)", "echo $(f)", "f | cat", "eval f",
             "trap -p RETURN"],
    "epilogue": ["f; trap"],
}

ESCAPES = {
    "prologue": ["bytes() { od -An -tx1; }"],
    "digits": ["", "0", "1", "7", "41", "e9", "101", "400", "0101", "20ac", "d800", "1f600", "g",
               "00110000", "{41}", "{4", "{}", "{1F2}"],
    "escape": ["\\«digits»", "\\0«digits»", "\\x«digits»", "\\u«digits»", "\\U«digits»",
               "\\c«control»", "\\«control»", "a", "é", "\\\\", '\\"', "\\e", "\\E", "\\n"],
    "control": ["a", "A", "?", "@", "[", "z", "1", " ", "é", "\\\\", "_"],
    "escapes": ["«escape»", "«escape»«escape»", "«escape»«escape»«escape»"],
    "line": ["printf %s $'«escapes»' | bytes", "printf %s x$'«escapes»\\''y | bytes",
             "echo -e '«escapes»' | bytes", "printf '«escapes»' | bytes",
             "printf %b '«escapes»' | bytes", "x='«escapes»'; printf %s \"${x@E}\" | bytes",
             "x=$'«escapes»'; printf '%q\\n' \"$x\"; echo \"${x@Q}\"; declare -p x", "LC_ALL=C",
             "LC_ALL=C.UTF-8"],
    "epilogue": [""],
}

BRACKETS = {
    "prologue": ["all=(a b z A 1 - ] '[' ! ^ : . = '\\' ' ' é _ a] '[a' '[]' '[a]' :])\n"
                 'touch -- "${all[@]}"'],
    "member": ["a", "b", "z", "A", "-", "]", "[", "!", "^", ":", "é", "a-c", "z-a", "A-z", "--1",
               "[:alpha:]", "[:upper:]", "[:punct:]", "[:space:]", "[:word:]", "[:no:]", "[:alpha",
               "[.a.]", "[.-.]", "[.hyphen.]", "[=a=]b", "\\]", "\\-", "\\\\", "\\!"],
    "quoted": ["«member»", "«member»", "«member»", "']'", '"a-c"', '"^"', "'[:alpha:]'"],
    "negation": ["", "", "!", "^"],
    "bracket": ["[«negation»«member»]", "[«negation»«member»«member»]",
                "[«negation»«member»«member»«member»]", "[«member»"],
    "written": ["«bracket»", "[«negation»«quoted»«quoted»]"],
    "line": ['for c in "${all[@]}"; do case $c in «written») echo -n "$c";; esac; done',
             "p='«bracket»'; for c in \"${all[@]}\"; do [[ $c == $p ]] && echo -n \"$c\"; done",
             "p='^«bracket»$'; for c in \"${all[@]}\"; do [[ $c =~ $p ]]; echo -n $?; done",
             "show «written»", "p='«bracket»'; show \"${all[@]#$p}\"", "shopt -s nocasematch"],
    "epilogue": [""],
}

POSIX_MODE = {
    "prologue": ["set -o posix; readonly ro=1; f() { echo \"f ${x-U}\"; }; "
                 "echo 'echo in; )' >bad"],
    "special": [":", "eval :", "eval false", "eval ')'", ". ./none", ". ./bad", ". bad",
                "export 1x", "export ro=2", "readonly y", "set -o no", "set -Z", "shift 5",
                "shift x", "unset ro", "unset 1x", "unset -Z", "trap : NO", "trap INT", "trap -Z",
                "times >/dev/null", "break", "return", "exec 9<none", "exec", "export -Z",
                "export y=~:~"],
    "ordinary": ["f", "true", "/bin/true", "cd none", "read y </dev/null", "echo y=~ $((1/0))",
                 "echo y=~/a", "echo ${u?}", "echo ${a b}", "type -t :", "kill -l SIGINT",
                 "kill -s SIGCONT $$", "echo \"${u-'a}\" \"b'}\"", "echo \"${u-'$x'}\"", "alias",
                 "echo ${!#} ${!?}", "declare ro=2", "printf '%.20f\\n' 0.1", "command -v cat",
                 "command export z=$x\\ b; echo $z", "hash"],
    "before": ["", "", "", "x=1 ", "ro=2 ", "command ", "x=2 command ", "! "],
    "after": ["", "", "", " <none", " || echo failed", " >$u"],
    "step": ["«before»«special»«after»", "«before»«ordinary»«after»", "ro=3", "((1/0))",
             "for ro in a; do :; done", "a-b() { :; }", "exit() { :; }", "alias do=echo e=echo",
             "for 1x in a; do :; done", "g() { x=5 :; local y; x=6 f; }; g",
             "g() { function h { :; }; }; type g"],
    "line": ['( «step»; echo "$? ${x-U}" )', '( «step»\necho "$? ${x-U}" )',
             '«step»; echo "$? ${x-U}"'],
    "epilogue": [""],
}

TOPICS = [NAMEREFS, DECLARATIONS, LAST_ARGUMENT, RETURN_TRAPS, ESCAPES, BRACKETS, POSIX_MODE]
