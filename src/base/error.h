/* Reporting failure: a status to return, and a message for the caller. */
#pragma once

#include <clfuse/common.h>

#include <inttypes.h>

#if defined(__MINGW32__) && !defined(__clang__)
#define PRINTF_LIKE(format_index) \
    __attribute__((format(gnu_printf, (format_index), (format_index) + 1)))
#elif defined(__GNUC__)
#define PRINTF_LIKE(format_index) \
    __attribute__((format(printf, (format_index), (format_index) + 1)))
#else
#define PRINTF_LIKE(format_index)
#endif

#define TRY(call)                         \
    do {                                  \
        const clf_status tried_ = (call); \
        if (tried_ != CLF_OK)             \
            return tried_;                \
    } while (0)

/* A macro, so that the static analyser sees which status comes back. `error` may be NULL. */
#define FAIL(error, status, ...) (clf_error_set((error), (status), __VA_ARGS__), (status))
#define INVALID(error, ...) FAIL(error, CLF_INVALID, __VA_ARGS__)
#define OUT_OF_MEMORY(error) FAIL(error, CLF_NO_MEMORY, "out of host memory")

/* Returns unless what was just allocated is there. */
#define TRY_ALLOC(succeeded, error) TRY((succeeded) ? CLF_OK : OUT_OF_MEMORY(error))

/* As TRY, but puts the formatted text, which says where the failure was, before its message. */
#define TRY_AT(call, error, ...)                                   \
    do {                                                           \
        const clf_status tried_ = (call);                          \
        if (tried_ != CLF_OK)                                      \
            return clf_error_prefix((error), __VA_ARGS__), tried_; \
    } while (0)

/* Ends a constructor: gives `made` to the caller if `set_up` succeeds, and else releases it. */
#define RETURN_MADE(set_up, made, out, release) \
    const clf_status outcome_ = (set_up);       \
    return outcome_ == CLF_OK ? (void)(*(out) = (made)) : release(made), outcome_

/* Refuses a public call's NULL argument, by name. */
#define REQUIRE(argument, error)                                          \
    do {                                                                  \
        if (!(argument))                                                  \
            return INVALID(error, "%s: %s is NULL", __func__, #argument); \
    } while (0)

void clf_error_set(clf_error *error, clf_status status, const char *format, ...) PRINTF_LIKE(3);
/* Puts the formatted text, which says where the failure was, before the message. */
void clf_error_prefix(clf_error *error, const char *format, ...) PRINTF_LIKE(2);
