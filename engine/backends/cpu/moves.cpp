// Operations that move rows and at most change their type.
#include "engine/backends/cpu/matrix.hpp"

#include <cstring>

namespace fuselab::engine::cpu {

Launch launch_of(const Site& site, const Embed& op) {
    const MatrixLayout layout(site.kernels, site.graph[op.table]);
    const std::byte* table = site.addresses[op.table];
    const auto* tokens = site.address<std::int32_t>(op.tokens);
    const Rows output = site.rows(op.output);
    const auto work = [=](std::int64_t row, std::byte*) {
        layout.kernels.read_row(table + layout.offset(0, tokens[row]), tokens[row] % layout.panel_rows,
                                output.span(row));
    };
    return {"get_rows", {each_row(output.count, output.width, work)}};
}

Phase convert_rows(const Site& site, const Rows& input, TensorId output) {
    const Kernels* kernels = &site.kernels;
    const DataType type = site.graph[output].type;
    std::byte* first = site.addresses[output];
    const auto work = [=](std::int64_t row, std::byte*) {
        std::byte* converted = first + row * bytes_of(type, input.width);
        if (type == DataType::q8_1) {
            kernels->quantize(input.span(row), reinterpret_cast<ActivationBlock*>(converted));
        } else {
            kernels->to_halves(input.span(row), reinterpret_cast<Half*>(converted));
        }
    };
    return each_row(input.count, input.width, work);
}

Launch launch_of(const Site& site, const Convert& op) {
    return {site.graph[op.output].type == DataType::q8_1 ? "quantize_q8_1" : "convert_f16",
            {convert_rows(site, site.rows(op.input), op.output)}};
}

Launch launch_of(const Site& site, const Copy& op) {
    const Tensor& tensor = site.graph[op.input];
    const std::size_t row_bytes = bytes_of(tensor.type, tensor.width);
    const std::size_t stride = bytes_of(tensor.type, tensor.row_stride());
    const std::byte* input = site.addresses[op.input];
    std::byte* output = site.addresses[op.output];
    const auto work = [=](std::int64_t row, std::byte*) {
        std::memcpy(output + row * row_bytes, input + row * stride, row_bytes);
    };
    return {"copy", {each_row(tensor.rows, tensor.width, work)}};
}

} // namespace fuselab::engine::cpu
