/* Decompressing a body, within a limit. A server might read what follows the end of the stream, so nothing
 * may. */
#include <strings.h>
#include <zlib.h>
#include <zstd.h>

#include "judge.h"

enum { DECODED_MAX_BYTES = 128 << 20, STEP_BYTES = 64 << 10, GZIP_OR_ZLIB = MAX_WBITS + 32 };

static bool inflate_all(struct bytes body, struct buffer *out)
{
    z_stream stream = {.next_in = (Bytef *)body.data, .avail_in = (uInt)body.length};
    int state = inflateInit2(&stream, GZIP_OR_ZLIB);
    while (state == Z_OK && out->length < DECODED_MAX_BYTES) {
        stream.next_out = (Bytef *)buffer_reserve(out, STEP_BYTES);
        stream.avail_out = STEP_BYTES;
        state = inflate(&stream, Z_NO_FLUSH);
        buffer_commit(out, STEP_BYTES - stream.avail_out);
    }
    inflateEnd(&stream);
    return state == Z_STREAM_END && stream.avail_in == 0;
}

static bool unzstd_all(struct bytes body, struct buffer *out)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer input = {body.data, body.length};
    size_t left = 1;
    for (bool moved = stream; moved && left && !ZSTD_isError(left) && out->length < DECODED_MAX_BYTES;) {
        ZSTD_outBuffer output = {buffer_reserve(out, STEP_BYTES), STEP_BYTES};
        left = ZSTD_decompressStream(stream, &output, &input);
        buffer_commit(out, output.pos);
        moved = output.pos || input.pos < input.size;
    }
    ZSTD_freeDStream(stream);
    return left == 0 && input.pos == input.size;
}

int body_decode(const char *coding, struct bytes body, struct buffer *out, struct error *err)
{
    buffer_add(out, "", 0);
    if (!coding || strcasecmp(coding, "identity") == 0) {
        buffer_add(out, body.data, body.length);
        return 0;
    }
    bool gzip = strcasecmp(coding, "gzip") == 0 || strcasecmp(coding, "deflate") == 0;
    if (gzip ? inflate_all(body, out) : strcasecmp(coding, "zstd") == 0 && unzstd_all(body, out))
        return 0;
    return error_set(err, "it is compressed in a way that cannot be read whole");
}
