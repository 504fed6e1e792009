/* How the ADQ3's parameters appear as JSON. */
#ifndef SCHEMA_H
#define SCHEMA_H

#include "json.h"
#include "parameters.h"

enum field_type {
    FIELD_ID, /* the name of the set that the object stands for */
    FIELD_INT32,
    FIELD_INT64,
    FIELD_UINT64,
    FIELD_DOUBLE,
    FIELD_ENUM,
    FIELD_TEXT,
    FIELD_OBJECT,
};

/* A list of these ends with a nameless one. */
struct enum_name {
    const char *name;
    long long value;
};

/* One key. A list of these ends with a keyless one. */
struct field {
    const char *key;
    enum field_type type;
    /* From the start of struct parameters, or of struct channel_parameters inside a channel array.
     * It is 0 for an object that only groups keys. */
    size_t offset;
    int set;                       /* for FIELD_ID */
    const struct enum_name *names; /* for FIELD_ENUM */
    const struct field *members;   /* for FIELD_OBJECT */
    int (*array_length)(void);     /* NULL unless the key holds an array of its type */
    bool (*is_present)(void);      /* NULL if every SDK has the key */
};

struct parameter_set {
    int id;
    const char *name;
    const struct field *fields;
};

/* These return NULL if there is no such set. */
const struct parameter_set *set_with_id(int id);
const struct parameter_set *set_with_name(const char *name);

static inline bool field_is_present(const struct field *field) { return !field->is_present || field->is_present(); }

/* The bytes from one element of an array to the next. The only arrays of objects are the channels. */
static inline size_t field_stride(const struct field *field)
{
    return field->type == FIELD_OBJECT ? sizeof(struct channel_parameters) : sizeof(long long);
}

/* Returns a set as JSON, which the caller frees. */
char *set_to_json(const struct parameter_set *set, const struct parameters *parameters, bool indented);

/* Overwrites the values that `object` has keys for. After a refusal, some may have been overwritten. */
bool set_from_json(const struct parameter_set *set, const struct json *object, struct parameters *parameters,
                   struct reason *reason);

#endif
