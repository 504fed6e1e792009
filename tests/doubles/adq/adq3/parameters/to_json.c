/* Writes a parameter set as JSON. */
#include "schema.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_JSON (256 * 1024)

struct output {
    char *text;
    size_t length;
    bool indented;
    int depth;
};

static void append(struct output *output, const char *format, ...) PRINTF_LIKE(2, 3);

static void append(struct output *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    output->length += vsnprintf(output->text + output->length, LONGEST_JSON - output->length, format, arguments);
    va_end(arguments);
    if (output->length >= LONGEST_JSON)
        die("too long:", "the JSON of a parameter set");
}

static void start_line(struct output *output)
{
    if (output->indented)
        append(output, "\n%*s", 2 * output->depth, "");
}

static void write_64_bits(struct output *output, long long value, bool is_signed)
{
    const char *quote = knobs.plain_numbers ? "" : "\"";
    if (is_signed && value < 0)
        append(output, "%s%lld%s", quote, value, quote);
    else if (knobs.hex_strings && !knobs.plain_numbers)
        append(output, "\"0x%llx\"", (unsigned long long)value);
    else
        append(output, "%s%llu%s", quote, (unsigned long long)value, quote);
}

static void write_double(struct output *output, double value)
{
    char *start = output->text + output->length;
    append(output, "%.15g", value);
    /* The process may have a locale with a decimal comma. */
    char *comma = strchr(start, ',');
    if (comma)
        *comma = '.';
}

static const char *name_of(const struct enum_name *names, long long value)
{
    while (names->value != value)
        names++;
    return names->name;
}

static void write_object(struct output *output, const struct field *fields, const char *base);

static void write_value(struct output *output, const struct field *field, const void *value)
{
    switch (field->type) {
    case FIELD_ID:
        append(output, "\"%s\"", set_with_id(field->set)->name);
        break;
    case FIELD_INT32:
        append(output, "%lld", *(const long long *)value);
        break;
    case FIELD_INT64:
    case FIELD_UINT64:
        write_64_bits(output, *(const long long *)value, field->type == FIELD_INT64);
        break;
    case FIELD_DOUBLE:
        write_double(output, *(const double *)value);
        break;
    case FIELD_ENUM:
        append(output, "\"%s\"", name_of(field->names, *(const long long *)value));
        break;
    case FIELD_TEXT:
        append(output, "\"%s\"", *(const char *const *)value);
        break;
    case FIELD_OBJECT:
        write_object(output, field->members, value);
        break;
    }
}

static void write_array(struct output *output, const struct field *field, const char *elements)
{
    append(output, "[");
    output->depth++;
    for (int index = 0; index < field->array_length(); index++) {
        if (index > 0)
            append(output, ",");
        start_line(output);
        write_value(output, field, elements + index * field_stride(field));
    }
    output->depth--;
    start_line(output);
    append(output, "]");
}

static void write_object(struct output *output, const struct field *fields, const char *base)
{
    const char *separator = "";
    append(output, "{");
    output->depth++;
    for (const struct field *field = fields; field->key; field++) {
        if (!field_is_present(field))
            continue;
        append(output, "%s", separator);
        separator = ",";
        start_line(output);
        append(output, "\"%s\":%s", field->key, output->indented ? " " : "");
        if (field->array_length)
            write_array(output, field, base + field->offset);
        else
            write_value(output, field, base + field->offset);
    }
    output->depth--;
    start_line(output);
    append(output, "}");
}

char *set_to_json(const struct parameter_set *set, const struct parameters *parameters, bool indented)
{
    struct output output = {.text = allocate(LONGEST_JSON), .indented = indented};
    write_object(&output, set->fields, (const char *)parameters);
    return output.text;
}
