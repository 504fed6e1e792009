/* A strict JSON parser. It keeps each number as text, so that no 64-bit value loses digits. */
#ifndef JSON_H
#define JSON_H

#include <stddef.h>

enum json_kind { JSON_OBJECT, JSON_ARRAY, JSON_STRING, JSON_NUMBER, JSON_LITERAL /* true, false or null */ };

struct json {
    enum json_kind kind;
    char *key;  /* if the value is a member of an object */
    char *text; /* of a number, or of a string with its escapes left as they are */
    struct json *first_child;
    struct json *next_sibling;
};

/* Parses `length` characters, or fewer if a NUL comes first. Returns NULL if they are not JSON. */
struct json *json_parse(const char *text, size_t length);
void json_free(struct json *value);

/* Returns NULL unless `object` is an object with this key. */
const struct json *json_member(const struct json *object, const char *key);

#endif
