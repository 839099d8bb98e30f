/* The pieces that every JSON document of ours shares. doc/output.md describes them. */
#ifndef LIBPP_FORMAT_JSON_H
#define LIBPP_FORMAT_JSON_H

#include "libpp/profile.h"

#include <json-c/json_object.h>

/* A NULL text becomes null. Bytes that are not printable UTF-8 become \xNN, as on the terminal. */
void pp_json_text(json_object *object, const char *key, const char *text);
void pp_json_number(json_object *object, const char *key, uint64_t number);
/* As a string such as "0x11c5": JavaScript's numbers cannot hold an address. */
void pp_json_address(json_object *object, const char *key, uint64_t address);
json_object *pp_json_array(json_object *object, const char *key);
json_object *pp_json_object(json_object *object, const char *key);
json_object *pp_json_item(json_object *array);

/* "samples", "weight" and "percent", each with one entry a column. `wholes` may be NULL for the totals. */
void pp_json_cells(json_object *object, const struct pp_columns *columns, const struct pp_cell *cells,
                   const struct pp_cell *wholes);
/* "file" and "line"; null if unknown. */
void pp_json_line(json_object *object, const char *file, uint64_t line);
/* "inlined_calls": innermost first, each function with the place that it was called from. */
void pp_json_inlined(json_object *object, struct pp_profile *profile, struct pp_binary *binary, uint64_t address);
/* All of a row but its application. */
void pp_json_row(json_object *object, const struct pp_profile *profile, const struct pp_row *row,
                 const struct pp_cell *wholes);

/* A document with its version and, given a profile, the machine, the events and the columns. */
json_object *pp_json_document(const struct pp_profile *profile);
/* Prints the document and frees it. */
void pp_json_finish(FILE *out, json_object *document);

#endif
