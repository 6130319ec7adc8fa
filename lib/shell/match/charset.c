#include "shell/match/charset.h"

static bool lists(const struct charset *set, uint32_t code)
{
    for (const struct charset_range *range = set->ranges; range; range = range->next) {
        if (code >= range->low && code <= range->high)
            return true;
    }
    return false;
}

bool charset_search(const struct charset *set, uint32_t code)
{
    bool found =
        lists(set, set->fold ? set->fold(code) : code) || text_in_classes(code, set->classes);

    return found != set->negated;
}

/* Reads [:NAME:], [.NAME.] or [=NAME=], whichever `mark` says. */
static bool read_named(struct slice *text, char mark, struct slice *name)
{
    if (text->length < 4 || text->data[0] != '[' || text->data[1] != mark)
        return false;
    const char *end = memmem(text->data + 2, MIN(text->length - 2, 32), (char[]){mark, ']'}, 2);
    if (!end)
        return false;
    *name = (struct slice){text->data + 2, (size_t)(end - text->data - 2)};
    *text = slice_from(*text, name->length + 4);
    return true;
}

/* POSIX's name for a character, which a pattern may use in [.NAME.]. 0 if it is none. */
static uint32_t character_named(struct slice name)
{
    static const char characters[] =
        "\t\n\v\f\r !\"#$%&'()*+,--../0123456789:;<=>?@[\\\\]^_`{{|}}~";
    const char *names =
        "tab newline vertical-tab form-feed carriage-return space exclamation-mark quotation-mark "
        "number-sign dollar-sign percent-sign ampersand apostrophe left-parenthesis "
        "right-parenthesis asterisk plus-sign comma hyphen hyphen-minus period full-stop slash "
        "zero "
        "one two three four five six seven eight nine colon semicolon less-than-sign equals-sign "
        "greater-than-sign question-mark commercial-at left-square-bracket backslash "
        "reverse-solidus right-square-bracket circumflex underscore grave-accent left-brace "
        "left-curly-bracket vertical-line right-brace right-curly-bracket tilde ";

    for (const char *c = characters; *c; c++, names = strchr(names, ' ') + 1) {
        if (slice_equal(name, (struct slice){names, strcspn(names, " ")}))
            return (unsigned char)*c;
    }
    return 0;
}

static uint32_t read_character(struct slice *text, unsigned flags)
{
    struct slice name;
    uint32_t code = 0;

    if (read_named(text, '.', &name) || read_named(text, '=', &name))
        return name.length && text_next(name, flags & MATCH_UTF8, &code) == name.length ? code
               : flags & MATCH_REGEX                                                    ? 0
                                     : character_named(name);
    if (text->data[0] == '\\' && text->length > 1 && !(flags & MATCH_REGEX))
        *text = slice_from(*text, 1);
    *text = slice_from(*text, text_next(*text, flags & MATCH_UTF8, &code));
    return code;
}

/* Returns false for what a regular expression refuses and a pattern merely never matches. */
static bool read_member(struct arena *arena, struct charset *set, struct slice *text,
                        unsigned flags)
{
    struct slice name;

    if (read_named(text, ':', &name)) {
        unsigned class = text_class(name);
        unsigned cased = text_class(slice_of("upper")) | text_class(slice_of("lower"));

        unsigned unportable = text_class(slice_of("word")) | text_class(slice_of("ascii"));

        set->classes |= set->fold && flags & MATCH_REGEX && class & cased ? cased : class;
        return class & ~unportable;
    }
    if (text->length > 1 && text->data[0] == '[' && text->data[1] == ':') {
        *text = slice_from(*text, 1);
        return false;
    }
    if (flags & MATCH_REGEX && (set->ranges || set->classes) && text->length > 1 &&
        text->data[0] == '-' && text->data[1] != ']')
        return false;
    struct charset_range *range = MEMORY_NEW(arena, struct charset_range);
    range->low = range->high = read_character(text, flags);
    if (text->length > 2 && text->data[0] == '-' && text->data[1] != ']') {
        *text = slice_from(*text, 1);
        range->high = read_character(text, flags);
    }
    if (set->fold) {
        range->low = set->fold(range->low);
        range->high = set->fold(range->high);
    }
    range->next = set->ranges;
    set->ranges = range;
    return range->low && range->low <= range->high;
}

const struct charset *charset_parse(struct arena *arena, struct slice *text, unsigned flags)
{
    struct charset *set = MEMORY_NEW(arena, struct charset);
    struct slice rest = *text;

    if (flags & MATCH_NOCASE)
        set->fold = flags & MATCH_REGEX ? text_upper : text_lower;
    set->negated =
        rest.length && (*rest.data == '^' || (*rest.data == '!' && !(flags & MATCH_REGEX)));
    rest = slice_from(rest, set->negated);
    do {
        if (!rest.length || (!read_member(arena, set, &rest, flags) && flags & MATCH_REGEX))
            return NULL;
    } while (!rest.length || rest.data[0] != ']');
    for (uint32_t code = 0; code < 0x80; code++)
        set->ascii[code >> 6] |= (uint64_t)charset_search(set, code) << (code & 63);
    *text = slice_from(rest, 1);
    return set;
}
