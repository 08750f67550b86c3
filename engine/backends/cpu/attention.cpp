// Shares attention out: an item is a block of the queries that read one head of the cache.
#include "engine/backends/cpu/norm.hpp"

namespace fuselab::engine::cpu {
namespace {

CacheHead first_head(const Site& site, TensorId cache) {
    const Tensor& tensor = site.graph[cache];
    return {tensor.type, site.addresses[cache], bytes_of(tensor.type, tensor.width)};
}

Phase attend(const Site& site, const Attention& op, const Rows& query) {
    const Kernels& kernels = site.kernels;
    const std::int64_t heads = site.graph[op.cache.keys].width / op.head_width;
    const AttentionTask whole{.queries = query.first,
                              .outputs = site.address<float>(op.output),
                              .token_stride = query.width,
                              .head_width = op.head_width,
                              .group = query.width / op.head_width / heads,
                              .scale = op.scale,
                              .keys = first_head(site, op.cache.keys),
                              .values = first_head(site, op.cache.values)};
    const std::int64_t queries = query.count * whole.group;
    // The two kernels round differently, and a few tokens must get the bits that each would get alone.
    const bool many = query.count > most_vector_tokens && queries >= kernels.panel_rows;
    const auto kernel = many ? kernels.attend_many : kernels.attend_few;
    // A few queries are split only to keep every thread busy, since each part reads the cache again.
    const std::int64_t block =
        std::min(kernels.panel_rows, many ? queries : divide_up(queries, divide_up(site.threads, heads)));
    const std::int64_t blocks = divide_up(queries, block);
    const auto* position = site.address<std::int32_t>(op.position);

    const auto work = [=](std::int64_t item, std::byte* scratch) {
        const std::int64_t head = item / blocks;
        AttentionTask task = whole;
        task.queries += head * task.group * task.head_width;
        task.outputs += head * task.group * task.head_width;
        task.keys.first += bytes_of(task.keys.type, head * task.head_width);
        task.values.first += bytes_of(task.values.type, head * task.head_width);
        task.first = (blocks - 1 - item % blocks) * block; // the longest first
        task.count = std::min(block, queries - task.first);
        task.position = *position;
        task.scratch = scratch;
        kernel(task);
    };
    return {heads * blocks, work, kernels.attention_scratch_bytes(op.head_width)};
}

Phase mix_and_gate(const Site& site, const Attention& op) {
    const Rows output = site.rows(op.output);
    const Rows gate = site.rows(op.gate);
    const RowPrologue mix(site, std::nullopt, Mixing{op.output_mixing}, output.width);
    const auto work = [=, sigmoid = site.kernels.sigmoid](std::int64_t row, std::byte* scratch) {
        mix(output.span(row), output[row]);
        if (gate) {
            multiply_by_gate(output.span(row), gate[row], sigmoid, scratch);
        }
    };
    return each_row(output.count, output.width, work, output.width * sizeof(float));
}

} // namespace

std::size_t workspace_bytes_of(const Graph& graph, const Attention& op) {
    const auto* projections = std::get_if<Projections>(&op.query);
    return projections != nullptr ? graph[projections->query].bytes() : 0;
}

Launch launch_of(const Site& site, const Attention& op) {
    const auto* projections = std::get_if<Projections>(&op.query);
    Launch launch{
        kernel_with("flash_attention", {projections != nullptr ? "true" : "false",
                                        op.output_mixing > 1 ? "hadamard" : "", op.gate ? "gate" : ""})};
    Rows query = site.rows(projections != nullptr ? projections->query : std::get<TensorId>(op.query));
    if (projections != nullptr) {
        query.first = reinterpret_cast<float*>(site.workspace);
        launch.phases.push_back(rotate_and_store(site, *projections, op.cache, query));
    }
    launch.phases.push_back(attend(site, op, query));
    if (op.output_mixing > 1 || op.gate) {
        launch.phases.push_back(mix_and_gate(site, op));
    }
    return launch;
}

} // namespace fuselab::engine::cpu
