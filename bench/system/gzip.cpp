#include "bench/system/gzip.hpp"

#include "engine/base/error.hpp"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>

#include <array>
#include <memory>

namespace fuselab::bench {

std::string from_gzip(std::string_view packed, std::size_t limit_bytes) {
    z_stream stream{};
    if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK) {
        throw Error(ErrorKind::out_of_memory, "zlib cannot start");
    }
    const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
    stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream.avail_in = static_cast<uInt>(packed.size());
    std::string bytes;
    std::array<Bytef, 65536> chunk;
    for (int status = Z_OK; status != Z_STREAM_END || stream.avail_in > 0;) {
        if (status == Z_STREAM_END) {
            inflateReset(&stream); // gzip files that were joined are one file
        }
        stream.next_out = chunk.data();
        stream.avail_out = chunk.size();
        status = inflate(&stream, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END) {
            throw Error(ErrorKind::bad_input,
                        status == Z_BUF_ERROR ? "its gzip data is cut off" : "its gzip data is damaged");
        }
        bytes.append(chunk.begin(), chunk.end() - stream.avail_out);
        if (bytes.size() > limit_bytes) {
            throw Error(ErrorKind::bad_input, fmt::format("it unpacks to over {} MiB", limit_bytes >> 20U));
        }
    }
    return bytes;
}

std::string to_gzip(std::string_view bytes) {
    z_stream stream{};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) !=
        Z_OK) {
        throw Error(ErrorKind::out_of_memory, "zlib cannot start");
    }
    const std::unique_ptr<z_stream, decltype(&deflateEnd)> closer(&stream, deflateEnd);
    std::string packed(deflateBound(&stream, bytes.size()), '\0');
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(bytes.size());
    stream.next_out = reinterpret_cast<Bytef*>(packed.data());
    stream.avail_out = static_cast<uInt>(packed.size());
    deflate(&stream, Z_FINISH); // with that much room it cannot fail
    packed.resize(stream.total_out);
    return packed;
}

} // namespace fuselab::bench
