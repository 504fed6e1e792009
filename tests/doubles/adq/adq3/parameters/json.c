#include "json.h"

#include "control.h"

#include <stdlib.h>
#include <string.h>

#define DEEPEST_NESTING 32
#define DIGITS "0123456789"

/* Each of these functions moves `*at` past what it has read, in text that ends with a NUL. */

static char *copy_text(const char *text, size_t length)
{
    char *copy = allocate(length + 1);
    memcpy(copy, text, length);
    return copy;
}

static void skip_space(const char **at) { *at += strspn(*at, " \t\r\n"); }

static bool skip_word(const char **at, const char *word)
{
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static bool skip_digits(const char **at)
{
    size_t digits = strspn(*at, DIGITS);
    *at += digits;
    return digits > 0;
}

static bool skip_escape(const char **at)
{
    if (skip_word(at, "u"))
        return strspn(*at, DIGITS "abcdefABCDEF") >= 4;
    if (**at == '\0' || !strchr("\"\\/bfnrt", **at))
        return false;
    (*at)++;
    return true;
}

static char *read_string(const char **at)
{
    if (!skip_word(at, "\""))
        return NULL;
    const char *start = *at;
    while (**at != '"') {
        unsigned char character = **at;
        if (character < ' ')
            return NULL;
        (*at)++;
        if (character == '\\' && !skip_escape(at))
            return NULL;
    }
    char *text = copy_text(start, *at - start);
    (*at)++;
    return text;
}

static char *read_number(const char **at)
{
    const char *start = *at;
    skip_word(at, "-");
    if (!skip_word(at, "0") && !skip_digits(at))
        return NULL;
    if (skip_word(at, ".") && !skip_digits(at))
        return NULL;
    if (skip_word(at, "e") || skip_word(at, "E")) {
        if (**at == '+' || **at == '-')
            (*at)++;
        if (!skip_digits(at))
            return NULL;
    }
    return copy_text(start, *at - start);
}

static bool read_value(const char **at, struct json *value, int depth);

static bool read_key(const char **at, struct json *member)
{
    skip_space(at);
    member->key = read_string(at);
    skip_space(at);
    return member->key && skip_word(at, ":");
}

/* Reads the rest of an object or an array, after its opening bracket. */
static bool read_children(const char **at, struct json *parent, const char *closing_bracket, int depth)
{
    skip_space(at);
    if (skip_word(at, closing_bracket))
        return true;
    struct json **link = &parent->first_child;
    do {
        struct json *child = allocate(sizeof *child);
        *link = child;
        link = &child->next_sibling;
        if (parent->kind == JSON_OBJECT && !read_key(at, child))
            return false;
        if (!read_value(at, child, depth + 1))
            return false;
        skip_space(at);
    } while (skip_word(at, ","));
    return skip_word(at, closing_bracket);
}

static bool read_value(const char **at, struct json *value, int depth)
{
    if (depth > DEEPEST_NESTING)
        return false;
    skip_space(at);
    if (skip_word(at, "{")) {
        value->kind = JSON_OBJECT;
        return read_children(at, value, "}", depth);
    }
    if (skip_word(at, "[")) {
        value->kind = JSON_ARRAY;
        return read_children(at, value, "]", depth);
    }
    if (skip_word(at, "true") || skip_word(at, "false") || skip_word(at, "null")) {
        value->kind = JSON_LITERAL;
        return true;
    }
    value->kind = **at == '"' ? JSON_STRING : JSON_NUMBER;
    value->text = value->kind == JSON_STRING ? read_string(at) : read_number(at);
    return value->text != NULL;
}

struct json *json_parse(const char *text, size_t length)
{
    char *terminated = copy_text(text, strnlen(text, length));
    const char *at = terminated;
    struct json *value = allocate(sizeof *value);
    bool is_value = read_value(&at, value, 0);
    skip_space(&at);
    if (!is_value || *at != '\0') {
        json_free(value);
        value = NULL;
    }
    free(terminated);
    return value;
}

void json_free(struct json *value)
{
    while (value) {
        struct json *next = value->next_sibling;
        json_free(value->first_child);
        free(value->key);
        free(value->text);
        free(value);
        value = next;
    }
}

const struct json *json_member(const struct json *object, const char *key)
{
    if (object->kind != JSON_OBJECT)
        return NULL;
    for (const struct json *member = object->first_child; member; member = member->next_sibling) {
        if (strcmp(member->key, key) == 0)
            return member;
    }
    return NULL;
}
