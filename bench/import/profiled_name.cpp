#include "bench/import/profiled_name.hpp"

#include "engine/base/strings.hpp"

namespace fuselab::bench::imported {

std::string function_name(std::string_view signature) {
    constexpr std::string_view anonymous = "(anonymous namespace)";
    std::string outside; // of template arguments, and before the parameters or unitrace's "[SIMD16 ...]"
    int depth = 0;
    for (std::size_t at = 0; at < signature.size(); ++at) {
        const char letter = signature[at];
        if (signature.substr(at).starts_with(anonymous)) {
            at += anonymous.size() - 1;
        } else if (depth == 0 && (letter == '(' || letter == '[')) {
            break;
        } else if (letter == '<' || letter == '>') {
            depth += letter == '<' ? 1 : -1;
        } else if (depth == 0) {
            outside += letter;
        }
    }
    std::string name;
    for (const std::string_view scope : split(split(trimmed(outside), " ").back(), "::")) {
        name += std::string(name.empty() || scope.empty() ? "" : "::") += scope;
    }
    name.resize(name.size() - (name.ends_with(".kd") ? 3 : 0));
    return name.empty() ? std::string(signature) : name;
}

} // namespace fuselab::bench::imported
