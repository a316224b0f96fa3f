/* Appends the wire format of protocol buffers to an array. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* With no field number, as in a packed list. */
void protobuf_put_varint(GByteArray *out, uint64_t value);

void protobuf_put_number(GByteArray *out, unsigned field, uint64_t value);
void protobuf_put_bytes(GByteArray *out, unsigned field, const void *bytes, size_t size);

/* Takes the message. */
void protobuf_put_message(GByteArray *out, unsigned field, GByteArray *message);
