/* Entering a public function, and failing in one. */
#ifndef LIB_BASE_ERROR_H
#define LIB_BASE_ERROR_H

#include <inttypes.h>
#include <stdbool.h>

#include "lib/base/scope.h"

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

typedef struct {
    const char **name; /* where this call put its name; NULL in a nested call */
    uint32_t float_mode;
    bool is_scoped; /* it is the outermost, and the thread has a scope open */
} call;

/* The profiler sets this once it has an event. */
typedef struct {
    void (*on_failure)(void);
    void (*on_return)(const char *function); /* of the outermost */
} call_observer;
extern const call_observer *_Atomic call_watcher;

call call_enter(const char *name);
void call_leave(const call *entered);
const char *call_current(void); /* the outermost public function's name */

/* Opens a public function. Until it returns, errors carry its name and the thread computes in the
 * default floating-point mode. Public functions may call each other: the outermost name counts. */
#define ENTER() ENTER_MAKING(NULL, 0)

/* The same for one that hands out `count` tensors at `out`, which an open scope will own. */
#define ENTER_MAKING(out, count)                                                                   \
    ENTER_ALWAYS();                                                                                \
    if (entered.is_scoped) TRY(scope_admit(thread_scopes(), out, count))

/* The same for one that must run even in a scope that has failed. */
#define ENTER_ALWAYS()                                                                             \
    const call entered __attribute__((cleanup(call_leave), unused)) = call_enter(__func__)

scope_stack *thread_scopes(void);

__attribute__((cold)) PRINTF_LIKE(2) void error_record(mt_status status, const char *format, ...);

/* Records "function: message" and yields the status. A macro, so that analysers see the latter. */
#define fail(status, ...) (error_record(status, __VA_ARGS__), (status))

#define no_memory_for(what) fail(MT_ERR_OUT_OF_MEMORY, "out of host memory for " what)

/* Adds the system's reason to the failure that was just recorded. */
void error_set_errno(int number);

/* The message that was just recorded, even if errors are diverted. */
const char *error_latest(void);

/* Passes a failure up. */
#define TRY(expression)                                                                            \
    do {                                                                                           \
        mt_status failure = (expression);                                                          \
        if (failure != MT_OK) return failure;                                                      \
    } while (0)

/* Refuses NULL in any of up to four arguments. */
#define REQUIRE(...) TRY(FIRST_NULL(__VA_ARGS__, 1, 1, 1, 1))
#define FIRST_NULL(a, b, c, d, ...) IF_SET(a, IF_SET(b, IF_SET(c, IF_SET(d, MT_OK))))
#define IF_SET(pointer, rest)                                                                      \
    ((pointer) ? (rest) : fail(MT_ERR_INVALID_ARGUMENT, #pointer " is NULL"))

typedef struct {
    char text[1024];
} error_message;

error_message *error_divert(error_message *message);
void error_undivert(error_message *const *previous);

/* For attempts that may fail without the call failing. To the end of the block, this thread's
 * errors go to `message`, unnamed and unlogged, and mt_last_error stays as it is. */
#define DIVERT_ERRORS(message)                                                                     \
    error_message *const previous_diversion __attribute__((cleanup(error_undivert), unused)) =     \
        error_divert(message)
#define IGNORE_ERRORS()                                                                            \
    error_message ignored_error;                                                                   \
    DIVERT_ERRORS(&ignored_error)

#endif
