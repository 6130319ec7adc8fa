"""Has the compiler compare every declaration of the module with execd.h."""

import ctypes
import re
import subprocess
from pathlib import Path

import pytest

from execd import _native, _options

INCLUDE = Path(__file__).parents[2] / "include"
PRELUDE = """
#include <execd.h>
#include <execd/grant.h>
#include <type_traits>

// A type as the ABI sees it, in the letters of Python's struct module.
template <class T> constexpr char letter() {
    if constexpr (std::is_void_v<T>) return 'v';
    else if constexpr (std::is_pointer_v<T>) return 'P';
    else if constexpr (std::is_same_v<T, bool>) return '?';
    else if constexpr (std::is_enum_v<T>) return 'i';
    else if constexpr (std::is_integral_v<T>)
        return (std::is_signed_v<T> ? " bh i   q" : " BH I   Q")[sizeof(T)];
    else return 's';
}
template <class R, class... A> constexpr bool takes(R (*)(A...), const char *wanted) {
    return letter<R>() == *wanted++ && ((letter<A>() == *wanted++) && ...) && !*wanted;
}
"""


def letter(kind):
    if kind is None:
        return "v"
    if issubclass(kind, (ctypes.Structure, ctypes.Array)):
        return "s"
    if issubclass(kind, (ctypes._Pointer, ctypes._CFuncPtr, ctypes.c_char_p, ctypes.c_void_p)):
        return "P"
    if kind is ctypes.c_bool:
        return "?"
    return (" bh i   q" if kind(-1).value < 0 else " BH I   Q")[ctypes.sizeof(kind)]


def c_name(struct):
    return "execd" + re.sub("[A-Z]", lambda found: "_" + found[0].lower(), struct.__name__)


def struct_claims(struct):
    for member, kind in struct._fields_:
        ours, theirs = getattr(struct, member), f"{c_name(struct)}::{member}"
        yield f"offsetof({c_name(struct)}, {member}) == {ours.offset}"
        yield f"sizeof({theirs}) == {ours.size} && letter<decltype({theirs})>() == '{letter(kind)}'"
        target = kind
        while issubclass(target, ctypes._Pointer):
            target, theirs = target._type_, f"*{theirs}"
        if issubclass(target, ctypes.Structure):
            yield f"std::is_same_v<std::decay_t<decltype({theirs})>, {c_name(target)}>"


def refuted(claims):
    source = PRELUDE + "".join(f"static_assert({claim});\n" for claim in claims)
    return subprocess.run(["c++", "-std=c++17", "-fsyntax-only", f"-I{INCLUDE}", "-xc++", "-"],
                          input=source, text=True, capture_output=True).stderr


def test_declarations_agree_with_the_header():
    structs = [kind for kind in vars(_native).values()
               if isinstance(kind, type) and ctypes.Structure in kind.__bases__]
    assert _native.JobOptions in structs and _native.Result in structs
    claims = [claim for struct in structs for claim in struct_claims(struct)]
    claims += [f'takes({name}, "{"".join(map(letter, kinds))}")'
               for name, kinds in _native.FUNCTIONS.items()]
    callback = "".join(map(letter, [_native.OnOutput._restype_, *_native.OnOutput._argtypes_]))
    claims.append(f'takes(execd_job_options{{}}.on_output, "{callback}")')
    claims += [f"EXECD_{name} == {getattr(_native, name)}"
               for name in ("STREAM_FD", "STREAM_CALLBACK", "STREAM_STDOUT", "NO_GRACE")]
    claims += [f"EXECD_UNLIMITED == {_native.UNLIMITED}U", f"EXECD_UMASK(0) == {_native.UMASK_GIVEN}"]
    assert refuted(claims) == ""


def test_a_wrong_declaration_is_found():
    class Stream(ctypes.Structure):
        _fields_ = [("kind", ctypes.c_int), ("fd", ctypes.c_uint)]

    assert "static assertion failed" in refuted(struct_claims(Stream))


@pytest.mark.parametrize("enum, names", [("outcome", _native.OUTCOMES),
                                         ("change_kind", _native.CHANGES), *_native.CHOICES.items()])
def test_enums_agree_with_the_header(enum, names):
    body = re.search(rf"enum execd_{enum} {{(.*?)}}", (INCLUDE / "execd.h").read_text(), re.S)[1]
    members = re.findall(r"^ +(EXECD_\w+),", body, re.M)
    assert len(members) == len(names) and "=" not in body
    assert all(member.endswith("_" + name.upper()) for member, name in zip(members, names))


@pytest.mark.parametrize("struct, converters, keywords", [
    (_native.JobOptions, _options.JOB, _options.Options),
    (_native.SandboxOptions, _options.SANDBOX, _options.SandboxOptions)])
def test_every_keyword_has_a_member_and_a_type(struct, converters, keywords):
    """ctypes takes any name as an attribute, so a wrong one would be an option ignored."""
    for name, convert in converters.items():
        assert hasattr(struct, _options.member(name, convert))
        assert name in keywords.__annotations__
