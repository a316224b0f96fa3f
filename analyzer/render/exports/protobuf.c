#include "analyzer/render/exports/protobuf.h"

enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };

void protobuf_put_varint(GByteArray *out, uint64_t value) {
    guint8 bytes[10];
    guint size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (guint8)(value | 0x80);
    bytes[size++] = (guint8)value;
    g_byte_array_append(out, bytes, size);
}

void protobuf_put_number(GByteArray *out, unsigned field, uint64_t value) {
    protobuf_put_varint(out, field << 3 | WIRE_VARINT);
    protobuf_put_varint(out, value);
}

void protobuf_put_bytes(GByteArray *out, unsigned field, const void *bytes, size_t size) {
    protobuf_put_varint(out, field << 3 | WIRE_BYTES);
    protobuf_put_varint(out, size);
    g_byte_array_append(out, bytes, (guint)size);
}

void protobuf_put_message(GByteArray *out, unsigned field, GByteArray *message) {
    protobuf_put_bytes(out, field, message->data, message->len);
    g_byte_array_unref(message);
}
