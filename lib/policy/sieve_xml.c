/* XML as Maven's settings use it: no document type, and text only in elements with no children. */
#include "policy/sieve.h"

#define BLANKS " \t\n"

static bool skip_past(struct sieve *sieve, const char *mark)
{
    const char *found = strstr(sieve->at, mark);

    if (found)
        sieve->at = found + strlen(mark);
    return found;
}

/* Moves to the next tag, and returns the text on the way, less its comments. NULL if one is left
 * open. */
static const char *read_text(struct sieve *sieve)
{
    struct list parts = {0};

    for (;;) {
        const char *start = sieve->at;

        if (text_after(start, "<!--")) {
            if (!skip_past(sieve, "-->"))
                return NULL;
            continue;
        }
        if (!text_after(start, "<![CDATA["))
            sieve->at = strchrnul(start, '<');
        else if (!skip_past(sieve, "]]>"))
            return NULL;
        if (sieve->at == start)
            return texts_join(sieve->arena, list_texts(&parts), "");
        list_add(sieve->arena, &parts, text_copy(sieve->arena, start, (size_t)(sieve->at - start)));
    }
}

static bool skip_space(struct sieve *sieve)
{
    const char *text = read_text(sieve);

    return text && !text[strspn(text, BLANKS)];
}

static bool skip_tag(struct sieve *sieve)
{
    for (const char *at = sieve->at + 1; at && *at && *at != '<'; at = at ? at + 1 : NULL) {
        if (*at == '>') {
            sieve->at = at + 1;
            return true;
        }
        if (*at == '"' || *at == '\'')
            at = strchr(at + 1, *at);
    }
    return false;
}

static bool take_element(struct sieve *sieve, const char *parent, int depth)
{
    const char *start = sieve->at, *text = "";
    size_t length = *start == '<' ? strcspn(start + 1, BLANKS "/>!?") : 0,
           before = sieve->out.length;

    if (!length || depth > SIEVE_MAX_DEPTH || !skip_tag(sieve))
        return false;
    const char *key = sieve_key(sieve, parent, start + 1, length);
    const char *attributes = sieve_bare(sieve, start + 1 + length, sieve->at - 1);
    bool empty = sieve->at[-2] == '/';
    bool passes = sieve_passes(sieve, "attributes", attributes);

    sieve_copy(sieve, start, sieve->at);
    if (!empty && !(text = read_text(sieve)))
        return false;
    if (text[strspn(text, BLANKS)]) {
        passes &= sieve_passes(sieve, key, sieve_bare(sieve, text, strchr(text, '\0')));
        sieve_copy(sieve, text, strchr(text, '\0'));
    } else if (!empty && !text_after(sieve->at, "</")) {
        passes &= sieve_passes(sieve, key, NULL);
        while (!text_after(sieve->at, "</")) {
            if (!take_element(sieve, key, depth + 1) || !skip_space(sieve))
                return false;
        }
    }
    if (!empty) {
        if (!text_after(sieve->at, "</") || strncmp(sieve->at + 2, start + 1, length) != 0 ||
            !strchr(BLANKS ">", sieve->at[2 + length]) || !skip_tag(sieve))
            return false;
        buffer_printf(&sieve->out, "</%.*s>", (int)length, start + 1);
    }
    buffer_append_byte(&sieve->out, '\n');
    if (!passes)
        sieve->out.length = before;
    return true;
}

bool sieve_xml(struct sieve *sieve)
{
    const char *start = sieve->at += strspn(sieve->at, BLANKS);

    /* It names the encoding. */
    if (text_after(start, "<?xml") && skip_past(sieve, "?>"))
        sieve_copy(sieve, start, sieve->at);
    return skip_space(sieve) && take_element(sieve, "", 0) && skip_space(sieve) && !*sieve->at;
}
