/* Reads a parameter set from JSON. */
#include "schema.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

/* The JSON type that the SDK writes for a field. It accepts no other. */
static enum json_kind kind_of(const struct field *field)
{
    switch (field->type) {
    case FIELD_INT32:
    case FIELD_DOUBLE:
        return JSON_NUMBER;
    case FIELD_INT64:
    case FIELD_UINT64:
        return knobs.plain_numbers ? JSON_NUMBER : JSON_STRING;
    case FIELD_OBJECT:
        return JSON_OBJECT;
    default:
        return JSON_STRING;
    }
}

/* strtod expects the decimal point of the process's locale. */
static double parse_double(const char *text)
{
    char *local = strdup(text);
    char *point = strchr(local, '.');
    if (point)
        *point = localeconv()->decimal_point[0];
    double value = strtod(local, NULL);
    free(local);
    return value;
}

static bool read_32_bits(const char *text, long long *value)
{
    double number = parse_double(text);
    if (number < INT32_MIN || number > INT32_MAX)
        return false;
    *value = number;
    return *value == number;
}

static bool read_64_bits(const char *text, bool is_signed, long long *value)
{
    bool starts_well = (text[0] >= '0' && text[0] <= '9') || (is_signed && text[0] == '-');
    int base = knobs.hex_strings && strncmp(text, "0x", 2) == 0 ? 16 : 10;
    char *end;
    errno = 0;
    if (is_signed)
        *value = strtoll(text, &end, base);
    else
        *value = strtoull(text, &end, base);
    return starts_well && *end == '\0' && errno == 0;
}

static bool read_enum(const char *text, const struct enum_name *names, long long *value)
{
    for (; names->name; names++) {
        if (strcmp(names->name, text) == 0) {
            *value = names->value;
            return true;
        }
    }
    return false;
}

static bool read_scalar(const char *text, const struct field *field, void *value)
{
    switch (field->type) {
    case FIELD_ID:
        return strcmp(text, set_with_id(field->set)->name) == 0;
    case FIELD_INT32:
        return read_32_bits(text, value);
    case FIELD_INT64:
    case FIELD_UINT64:
        return read_64_bits(text, field->type == FIELD_INT64, value);
    case FIELD_DOUBLE:
        *(double *)value = parse_double(text);
        return __builtin_isfinite(*(double *)value);
    case FIELD_ENUM:
        return read_enum(text, field->names, value);
    default:
        return true; /* Only constants are text, and they keep their values. */
    }
}

static bool read_object(const struct json *object, const struct field *fields, char *base, struct reason *reason);

static bool read_value(const struct json *json, const struct field *field, void *value, struct reason *reason)
{
    if (json->kind != kind_of(field))
        return refuse(reason, "the value of %s has the wrong JSON type", field->key);
    if (field->type == FIELD_OBJECT)
        return read_object(json, field->members, value, reason);
    if (!read_scalar(json->text, field, value))
        return refuse(reason, "%s is not a valid value of %s", json->text, field->key);
    return true;
}

static bool read_array(const struct json *array, const struct field *field, char *elements, struct reason *reason)
{
    if (array->kind != JSON_ARRAY)
        return refuse(reason, "the value of %s is not an array", field->key);
    int index = 0;
    for (const struct json *element = array->first_child; element; element = element->next_sibling) {
        if (index == field->array_length())
            return refuse(reason, "the array %s has more than %d elements", field->key, index);
        if (!read_value(element, field, elements + index * field_stride(field), reason))
            return false;
        index++;
    }
    return true;
}

static const struct field *find_field(const struct field *fields, const char *key)
{
    for (const struct field *field = fields; field->key; field++) {
        if (field_is_present(field) && strcmp(field->key, key) == 0)
            return field;
    }
    return NULL;
}

static bool read_object(const struct json *object, const struct field *fields, char *base, struct reason *reason)
{
    for (const struct json *member = object->first_child; member; member = member->next_sibling) {
        const struct field *field = find_field(fields, member->key);
        if (!field)
            return refuse(reason, "unknown key %s", member->key);
        char *value = base + field->offset;
        bool accepted;
        if (field->array_length)
            accepted = read_array(member, field, value, reason);
        else
            accepted = read_value(member, field, value, reason);
        if (!accepted)
            return false;
    }
    return true;
}

bool set_from_json(const struct parameter_set *set, const struct json *object, struct parameters *parameters,
                   struct reason *reason)
{
    return read_object(object, set->fields, (char *)parameters, reason);
}
