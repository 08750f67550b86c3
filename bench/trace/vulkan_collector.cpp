// After each graph the log has a table:
//   Vulkan Timings:
//   RMS_NORM_MUL RMS_NORM(64,1,1,1): 5 x 3.1 us = 15.5 us
//   MUL_MAT_VEC q4_0 m=64 n=1 k=64: 4 x 9 us = 36 us (0.9 GFLOPS/s)
//   Total time: 51.5 us.
#include "bench/trace/vulkan_collector.hpp"

#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>

namespace fuselab::bench {
namespace {

/// The first word is the fusion or the operation, and the others become its arguments: "MUL_MAT_VEC<q4_0>".
/// Shapes are left out, since those of attention change with the position.
std::string operation_name(std::string_view label) {
    std::vector<std::string_view> words;
    for (const std::string_view word : split(label, " ")) {
        const std::string_view stem = word.substr(0, word.find('('));
        const bool is_operand_shape = stem != word && lower_case(stem) == stem;
        if (!word.empty() && !is_operand_shape && !contains(word, "=")) {
            words.push_back(stem);
        }
    }
    if (words.size() < 2) {
        return std::string(words.empty() ? label : words.front());
    }
    return fmt::format("{}<{}>", words.front(), fmt::join(words.begin() + 1, words.end(), ", "));
}

} // namespace

EnvironmentChanges VulkanCollector::injected(EnvironmentChanges environment) const {
    environment["GGML_VK_PERF_LOGGER"] = "1";
    environment["GGML_VK_PERF_LOGGER_CONCURRENT"] = std::nullopt; // would join operations into one row
    environment["GGML_VK_PERF_LOGGER_FREQUENCY"] = std::nullopt;  // would hold tables back
    return environment;
}

void VulkanCollector::hear(std::string_view output) {
    for (std::size_t end = output.find('\n'); end != std::string_view::npos; end = output.find('\n')) {
        read_line(trimmed(unfinished_line_.append(output.substr(0, end))));
        unfinished_line_.clear();
        output.remove_prefix(end + 1);
    }
    constexpr std::size_t longest_line = 4096;
    unfinished_line_.append(output.substr(0, longest_line - unfinished_line_.size()));
}

void VulkanCollector::read_line(std::string_view line) {
    if (line.ends_with("Vulkan Timings:") || line.starts_with("Total time:")) {
        in_table_ = line.ends_with("Vulkan Timings:");
        return;
    }
    const std::size_t colon = line.rfind(": ");
    if (!in_table_ || colon == std::string_view::npos) {
        return;
    }
    std::string_view rest = line.substr(colon + 2);
    if (const auto count = take_number<std::int64_t>(rest); count > 0 && rest.starts_with(" x ")) {
        const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
        trace_.add(operation_name(line.substr(0, colon)), now.count(), *count);
    }
}

Trace VulkanCollector::read() const {
    Trace trace = trace_;
    if (killed_) {
        trace.note("the program did not end in order, so its log is incomplete");
    }
    return trace;
}

std::string VulkanCollector::why_empty() const {
    return "the program printed no Vulkan performance log, which only llama.cpp's Vulkan back end keeps";
}

} // namespace fuselab::bench
