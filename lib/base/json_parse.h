/* Reads the JSON of other programs, in bounded memory and without json-c's misreadings. */
#ifndef BASE_JSON_PARSE_H
#define BASE_JSON_PARSE_H

#include "base/json.h"

enum json_dialect {
    JSON_TEXT,
    JSON_BYTES, /* for paths and argument lists: strings need not be UTF-8, and lists may be long */
};

/* Parses one whole value. Returns NULL, or what is wrong. `null` gives a NULL value. */
const char *json_parse(const char *text, size_t length, enum json_dialect dialect,
                       struct json_object **value);

#endif
