#include "bench/core/limits.hpp"
#include "bench/import/profiled_name.hpp"
#include "bench/import/readers.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace fuselab::bench::imported {
namespace {

/// The host's calls that start kernels, from an API summary in the same file.
struct LaunchCalls {
    double direct = 0;
    double graphs = 0;
};

/// rocprofv3 writes its API summary under the same header as its kernels.
bool is_runtime_call(std::string_view name) {
    const bool is_hip = name.size() > 3 && name.starts_with("hip") && name[3] >= 'A' && name[3] <= 'Z';
    return (is_hip || name.starts_with("hsa_") || name.starts_with("__hip")) && !contains(name, "(");
}

bool is_copy(std::string_view name) {
    const auto starts = [&](std::string_view start) { return name.starts_with(start); };
    return std::ranges::any_of(std::array{"zeCommandListAppend", "clEnqueue", "MEMORY_COPY_",
                                          "__amd_rocclr_copy", "__amd_rocclr_fill", "[CUDA mem"},
                               starts);
}

std::optional<double> seconds_of(const Record& record) {
    constexpr std::array<std::pair<std::string_view, double>, 7> columns = {{{"totaltimens", 1e-9},
                                                                             {"totaldurationns", 1e-9},
                                                                             {"timens", 1e-9},
                                                                             {"totaltimeus", 1e-6},
                                                                             {"totaltimems", 1e-3},
                                                                             {"totaltimes", 1},
                                                                             {"totaltimesec", 1}}};
    for (const auto& [key, scale] : columns) {
        if (const std::optional<double> time = record.number({key})) {
            return std::isfinite(*time) && *time >= 0 ? std::optional(*time * scale) : std::nullopt;
        }
    }
    return std::nullopt;
}

void read_row(const Record& record, Subject subject, LaunchCalls& calls, Results& results) {
    const std::string name = record.text({"name", "kernel", "function"});
    if (name.empty()) {
        results.warnings.push_back(at_line(record.line, "the row names no kernel, and is left out"));
        return;
    }
    const std::optional<std::int64_t> count = record.count({"instances", "calls", "numcalls"});
    if (!count) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' has no count", excerpt(name)));
    }
    require_at_most(*count, ImportLimits::launches, "the row", "launches");
    if (subject == Subject::api_calls || (subject == Subject::rocprof_kernels && is_runtime_call(name))) {
        calls.graphs += contains(name, "GraphLaunch") ? static_cast<double>(*count) : 0;
        calls.direct +=
            contains(name, "Launch") && contains(name, "Kernel") ? static_cast<double>(*count) : 0;
        return;
    }
    const bool copies = is_copy(name);
    results.kernels.push_back(
        {record.line, copies ? name : function_name(name), name, *count, seconds_of(record), copies});
}

/// Replays that were recorded add their kernels to the direct launches. Where those are not listed, the sign
/// is that most kernels ran fewer times than the graphs.
bool misses_graph_kernels(std::span<const KernelRow> kernels, const LaunchCalls& calls) {
    double launches = 0;
    std::ptrdiff_t frequent_minus_rare = 0;
    for (const KernelRow& kernel : kernels) {
        if (!kernel.is_copy) {
            launches += static_cast<double>(kernel.count);
            frequent_minus_rare += static_cast<double>(kernel.count) >= calls.graphs ? 1 : -1;
        }
    }
    return calls.graphs > 0 &&
           (calls.direct > 0 ? launches < calls.direct + calls.graphs / 2 : frequent_minus_rare <= 0);
}

} // namespace

void read_kernel_summaries(std::span<const Table> tables, Results& results) {
    constexpr std::array subjects{Subject::nsys_kernels, Subject::unitrace_kernels, Subject::rocprof_kernels,
                                  Subject::api_calls};
    LaunchCalls calls;
    bool is_profile = false;
    for (const Table& table : tables) {
        if (std::ranges::count(subjects, table.subject) > 0) {
            is_profile = true;
            for_each_record(table,
                            [&](const Record& record) { read_row(record, table.subject, calls, results); });
        }
    }
    results.kernels_incomplete = misses_graph_kernels(results.kernels, calls);
    if (results.kernels_incomplete) {
        results.warnings.push_back(
            fmt::format("the profile is incomplete: it has {} graph launches but not their kernels, so it "
                        "gives no count per "
                        "token; profile with nsys --cuda-graph-trace=node, or use `fuselab census`",
                        calls.graphs));
    } else if (is_profile && results.kernels.empty()) {
        results.warnings.emplace_back("the profile lists no kernels");
    }
}

} // namespace fuselab::bench::imported
