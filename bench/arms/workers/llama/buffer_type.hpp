// Tells from the name of one of ggml's buffer types which devices it lies on.
#pragma once

#include <string_view>

namespace fuselab::bench::llama {

/// Types are named "CUDA0", "CUDA0_Split" or "Meta(CUDA0,CUDA1)". Some versions leave that last list empty,
/// and it then stands for every device of the split. Pinned host memory is "..._Host".
constexpr bool spans_device(std::string_view type, std::string_view device) {
    if (type == "Meta()") {
        return true;
    }
    while (!type.empty()) {
        const std::size_t end = type.find_first_of("(,)");
        const std::string_view part = type.substr(0, end);
        if (part == device ||
            (part.starts_with(device) && part[device.size()] == '_' && !part.ends_with("_Host"))) {
            return true;
        }
        type.remove_prefix(end == std::string_view::npos ? type.size() : end + 1);
    }
    return false;
}

} // namespace fuselab::bench::llama
