#include "checkpoint/pickle.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef enum action {
    UNKNOWN,
    SKIP,
    MARK,
    OTHER,
    CONSTANT,
    UNSIGNED,
    SIGNED,
    LONG,
    TEXT,
    GLOBAL,
    REMEMBER,
    RECALL,
    /* The rest take values from the stack. */
    COLLECT,
    ADD,
    STACK_GLOBAL,
    CALL,
    PERSISTENT,
    SET_STATE,
    STOP,
} action;

enum {
    UP_TO_MARK = UINT8_MAX,
};

typedef struct operation {
    action action;
    uint8_t operand_bytes;
    uint8_t count; /* of the values that it takes from the stack; or a constant */
} operation;

/* By opcode, with the names of Python's pickletools. */
static const operation operations[256] = {
    [0x80] = {SKIP, 1, 0},            /* PROTO */
    [0x95] = {SKIP, 8, 0},            /* FRAME */
    ['.'] = {STOP, 0, 1},             /* STOP */
    ['('] = {MARK, 0, 0},             /* MARK */
    ['N'] = {OTHER, 0, 0},            /* NONE */
    ['G'] = {OTHER, 8, 0},            /* BINFLOAT */
    [0x88] = {CONSTANT, 0, 1},        /* NEWTRUE */
    [0x89] = {CONSTANT, 0, 0},        /* NEWFALSE */
    ['K'] = {UNSIGNED, 1, 0},         /* BININT1 */
    ['M'] = {UNSIGNED, 2, 0},         /* BININT2 */
    ['J'] = {SIGNED, 4, 0},           /* BININT */
    [0x8A] = {LONG, 1, 0},            /* LONG1 */
    ['U'] = {TEXT, 1, 0},             /* SHORT_BINSTRING */
    [0x8C] = {TEXT, 1, 0},            /* SHORT_BINUNICODE */
    ['T'] = {TEXT, 4, 0},             /* BINSTRING */
    ['X'] = {TEXT, 4, 0},             /* BINUNICODE */
    ['c'] = {GLOBAL, 0, 0},           /* GLOBAL */
    [0x93] = {STACK_GLOBAL, 0, 2},    /* STACK_GLOBAL */
    [')'] = {COLLECT, 0, 0},          /* EMPTY_TUPLE */
    [']'] = {COLLECT, 0, 0},          /* EMPTY_LIST */
    ['}'] = {COLLECT, 0, 0},          /* EMPTY_DICT */
    [0x85] = {COLLECT, 0, 1},         /* TUPLE1 */
    [0x86] = {COLLECT, 0, 2},         /* TUPLE2 */
    [0x87] = {COLLECT, 0, 3},         /* TUPLE3 */
    ['t'] = {COLLECT, 0, UP_TO_MARK}, /* TUPLE */
    ['a'] = {ADD, 0, 1},              /* APPEND */
    ['s'] = {ADD, 0, 2},              /* SETITEM */
    ['e'] = {ADD, 0, UP_TO_MARK},     /* APPENDS */
    ['u'] = {ADD, 0, UP_TO_MARK},     /* SETITEMS */
    ['R'] = {CALL, 0, 2},             /* REDUCE */
    ['Q'] = {PERSISTENT, 0, 1},       /* BINPERSID */
    ['b'] = {SET_STATE, 0, 1},        /* BUILD */
    [0x94] = {REMEMBER, 0, 0},        /* MEMOIZE */
    ['q'] = {REMEMBER, 1, 0},         /* BINPUT */
    ['r'] = {REMEMBER, 4, 0},         /* LONG_BINPUT */
    ['h'] = {RECALL, 1, 0},           /* BINGET */
    ['j'] = {RECALL, 4, 0},           /* LONG_BINGET */
};

typedef struct machine {
    pickle_reader *reader;
    pickle_value stack; /* a mark is NULL */
    pickle_value memo;
    tenon_error *error;
} machine;

static tenon_status malformed(const machine *self)
{
    return TENON_FAIL(self->error, TENON_ERROR_INVALID, "its pickle is damaged or cut off");
}

static tenon_status append(machine *self, pickle_value *list, pickle_value *item)
{
    if (list->count == list->capacity) {
        const size_t capacity = 2 * list->capacity + 4;
        pickle_value **grown = realloc(list->items, capacity * sizeof(pickle_value *));
        if (!grown)
            return FAIL_NO_MEMORY(self->error, "a pickle");
        list->items = grown;
        list->capacity = capacity;
    }
    list->items[list->count++] = item;
    return TENON_OK;
}

/* The new value is reader->newest. */
static tenon_status create(machine *self, pickle_value value)
{
    pickle_value *created = malloc(sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY(self->error, "a pickle");
    *created = value;
    created->older = self->reader->newest;
    self->reader->newest = created;
    return TENON_OK;
}

static tenon_status push(machine *self, pickle_value value)
{
    TENON_TRY(create(self, value));
    return append(self, &self->stack, self->reader->newest);
}

static tenon_status push_integer(machine *self, int64_t integer)
{
    return push(self, (pickle_value){.kind = PICKLE_INTEGER, .integer = integer});
}

static tenon_status push_text(machine *self, pickle_kind kind, const void *text, size_t length)
{
    TENON_TRY(push(self, (pickle_value){.kind = kind}));
    self->reader->newest->text = strndup(text, length);
    return self->reader->newest->text ? TENON_OK : FAIL_NO_MEMORY(self->error, "a pickle");
}

static tenon_status take_bytes(machine *self, uint64_t count, const uint8_t **bytes)
{
    pickle_reader *reader = self->reader;
    if (count > (uint64_t)(reader->end - reader->next))
        return malformed(self);
    *bytes = reader->next;
    reader->next += count;
    return TENON_OK;
}

static tenon_status take_line(machine *self, const uint8_t **line, size_t *length)
{
    const pickle_reader *reader = self->reader;
    const uint8_t *newline = memchr(reader->next, '\n', (size_t)(reader->end - reader->next));
    if (!newline)
        return malformed(self);
    *length = (size_t)(newline - reader->next);
    return take_bytes(self, *length + 1, line);
}

static tenon_status push_long(machine *self, size_t length)
{
    const uint8_t *bytes = NULL;
    TENON_TRY(take_bytes(self, length, &bytes));
    int64_t integer = length > 0 && bytes[length - 1] & 0x80 ? -1 : 0;
    if (length > sizeof integer)
        return push(self, (pickle_value){.kind = PICKLE_OTHER});
    memcpy(&integer, bytes, length);
    return push_integer(self, integer);
}

/* The values stay where they are, above the stack's new top, until the next push. */
static tenon_status pop(machine *self, uint8_t wanted, pickle_value *const **values, size_t *count)
{
    pickle_value *stack = &self->stack;
    const bool to_mark = wanted == UP_TO_MARK;
    for (*count = 0; to_mark || *count < wanted; ++*count) {
        if (stack->count == 0 || !stack->items[stack->count - 1])
            break;
        *values = &stack->items[--stack->count];
    }
    if (to_mark ? stack->count == 0 : *count < wanted)
        return malformed(self);
    stack->count -= to_mark;
    return TENON_OK;
}

static pickle_value *top(const machine *self)
{
    return self->stack.count ? self->stack.items[self->stack.count - 1] : NULL;
}

static tenon_status add_all(machine *self, pickle_value *list, pickle_value *const *values,
                            size_t count)
{
    if (!list)
        return malformed(self);
    for (size_t i = 0; i < count; i++)
        TENON_TRY(append(self, list, values[i]));
    return TENON_OK;
}

/* Writers number their memo upwards from 0, or in Python 2 from 1. */
static tenon_status remember(machine *self, uint64_t index)
{
    if (index == 1 && self->memo.count == 0)
        TENON_TRY(append(self, &self->memo, NULL));
    if (!top(self) || index != self->memo.count)
        return malformed(self);
    return append(self, &self->memo, top(self));
}

static tenon_status read_literal(machine *self, operation next, uint64_t operand)
{
    const uint8_t *bytes = NULL;
    size_t length = 0;
    switch (next.action) {
    case MARK:
        return append(self, &self->stack, NULL);
    case OTHER:
        return push(self, (pickle_value){.kind = PICKLE_OTHER});
    case CONSTANT:
        return push_integer(self, next.count);
    case UNSIGNED:
        return push_integer(self, (int64_t)operand);
    case SIGNED:
        return push_integer(self, (int32_t)operand);
    case LONG:
        return push_long(self, operand);
    case TEXT:
        TENON_TRY(take_bytes(self, operand, &bytes));
        return push_text(self, PICKLE_TEXT, bytes, operand);
    case GLOBAL:
        TENON_TRY(take_line(self, &bytes, &length));
        TENON_TRY(take_line(self, &bytes, &length));
        return push_text(self, PICKLE_GLOBAL, bytes, length);
    case REMEMBER:
        return remember(self, next.operand_bytes ? operand : self->memo.count);
    case RECALL:
        if (operand >= self->memo.count || !self->memo.items[operand])
            return malformed(self);
        return append(self, &self->stack, self->memo.items[operand]);
    default:
        return TENON_OK;
    }
}

static tenon_status combine(machine *self, operation next, const pickle_value **result)
{
    pickle_value *const *values = NULL;
    size_t count = 0;
    TENON_TRY(pop(self, next.count, &values, &count));
    if (next.action == ADD)
        return add_all(self, top(self), values, count);
    if (next.action == COLLECT) {
        TENON_TRY(create(self, (pickle_value){.kind = PICKLE_ITEMS}));
        TENON_TRY(add_all(self, self->reader->newest, values, count));
        return append(self, &self->stack, self->reader->newest);
    }
    if (count == 0)
        return malformed(self);
    pickle_value *first = values[0], *last = values[count - 1];
    switch (next.action) {
    case STACK_GLOBAL:
        return last->text ? push_text(self, PICKLE_GLOBAL, last->text, NAME_MAX) : malformed(self);
    case CALL:
        return push(self, (pickle_value){.kind = PICKLE_CALL, .callee = first, .arguments = last});
    case PERSISTENT:
        return push(self, (pickle_value){.kind = PICKLE_PERSISTENT, .arguments = last});
    case STOP:
        *result = last;
        return TENON_OK;
    default: /* an object's attributes say nothing about tensors */
        return TENON_OK;
    }
}

static tenon_status step(machine *self, const pickle_value **result)
{
    const uint8_t *bytes = NULL;
    TENON_TRY(take_bytes(self, 1, &bytes));
    const operation next = operations[*bytes];
    if (next.action == UNKNOWN)
        return TENON_FAIL(self->error, TENON_ERROR_INVALID,
                          "its pickle has the operation 0x%02X, which saved tensors do not use",
                          *bytes);
    uint64_t operand = 0;
    TENON_TRY(take_bytes(self, next.operand_bytes, &bytes));
    memcpy(&operand, bytes, next.operand_bytes);
    return next.action >= COLLECT ? combine(self, next, result) : read_literal(self, next, operand);
}

tenon_status pickle_read(pickle_reader *reader, const pickle_value **value, tenon_error *error)
{
    machine self = {.reader = reader, .error = error};
    tenon_status status = TENON_OK;
    for (*value = NULL; !*value && status == TENON_OK;)
        status = step(&self, value);
    free(self.stack.items);
    free(self.memo.items);
    return status;
}

void pickle_reader_destroy(pickle_reader *reader)
{
    while (reader->newest) {
        pickle_value *value = reader->newest;
        reader->newest = value->older;
        free(value->text);
        free(value->items);
        free(value);
    }
}

const pickle_value *pickle_item(const pickle_value *value, size_t index, pickle_kind kind)
{
    if (!value || index >= value->count || value->items[index]->kind != kind)
        return NULL;
    return value->items[index];
}
