#include "engine/backends/cpu/launch.hpp"

#include "engine/graph/access.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace fuselab::engine::cpu {
namespace {

/// An output that is to be converted is first written in f32, at the start of the workspace.
std::size_t unconverted_bytes(const Graph& graph, std::optional<TensorId> output) {
    return output ? aligned_up(bytes_of(DataType::f32, graph[*output].values())) : 0;
}

} // namespace

std::string kernel_with(std::string_view name, std::vector<std::string_view> parts) {
    std::erase(parts, "");
    return parts.empty() ? std::string(name) : fmt::format("{}<{}>", name, fmt::join(parts, ", "));
}

std::size_t workspace_bytes_for(const Graph& graph, const Op& op) {
    return unconverted_bytes(graph, converted_output(graph, op)) +
           std::visit([&](const auto& kind) { return workspace_bytes_of(graph, kind); }, op);
}

Launch launch_for(const Site& site, const Op& op) {
    const auto launch_at = [&](const Site& where) {
        return std::visit([&](const auto& kind) { return launch_of(where, kind); }, op);
    };
    const std::optional<TensorId> output = converted_output(site.graph, op);
    if (!output) {
        return launch_at(site);
    }
    Addresses addresses = site.addresses;
    addresses.tensors[index_of(*output)] = site.workspace;
    const Site diverted{site.graph, addresses, site.kernels,
                        site.workspace + unconverted_bytes(site.graph, output), site.threads};
    Launch launch = launch_at(diverted);
    launch.kernel.insert(std::min(launch.kernel.find('<'), launch.kernel.size()),
                         fmt::format("_to_{}", name_of(site.graph[*output].type)));
    launch.phases.push_back(convert_rows(site, diverted.rows(output), *output));
    return launch;
}

} // namespace fuselab::engine::cpu
