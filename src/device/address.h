/* Where buffers lie on the device. Some drivers spend a tenth of a launch on each buffer among
 * the arguments, but nothing on a null pointer with the buffer's address as its offset. */
#pragma once

#include "device/memory.h"

/* A question that the queue answers in its own time. A zeroed one holds nothing. */
typedef struct address_query {
    cl_mem table;
    cl_event answered;
    uint64_t *addresses;
} address_query;

/* Builds the session's kernel from `source`, which is templates/address.cl, unless it has one. */
clf_status clf_addresses_prepare(device_session *session, const char *source, clf_error *error);
/* Asks for the addresses of `count` buffers, skipping NULLs, and waits for nothing. Close the query
 * whether or not this fails. */
clf_status clf_addresses_ask(device_session *session, device_memory *const *buffers, int count,
                             address_query *query, clf_error *error);
/* The addresses in the order asked, until the query is closed; NULL until they have come. */
const uint64_t *clf_addresses_answer(const address_query *query);
void clf_addresses_close(device_session *session, address_query *query);

/* For a buffer whose address was asked: makes the driver keep it for all that is enqueued. */
void clf_address_hold(device_session *session, const device_memory *buffer);
