/* Numbers and truth values from text: the whole text or nothing, and the same in every locale. */
#ifndef TENON_CONFIG_VALUE_H
#define TENON_CONFIG_VALUE_H

#include <stdbool.h>
#include <stdint.h>

/* An environment variable; NULL if it is unset, or empty as container tools pass those on. */
const char *value_of_variable(const char *name);

/* true, yes, on and 1, or their opposites, in any case. */
bool value_read_boolean(const char *text, bool *value);
bool value_read_integer(const char *text, int64_t *value);
/* Decimal and finite. */
bool value_read_number(const char *text, double *value);
/* As in vLLM, k, m, g and t are powers of 1,000 and their capitals powers of 1,024. Bytes also take
 * kB and KiB and so on. A fraction needs a unit, since 8.000 may mean eight thousand. */
bool value_read_quantity(const char *text, bool is_bytes, uint64_t *value);

#define VALUE_NUMBER_BYTES 32
/* As value_read_number takes it. */
void value_write_number(double value, char text[VALUE_NUMBER_BYTES]);

#endif
