#include "engine/models/blocks/block.hpp"

namespace fuselab::engine {

BlockWriter::BlockWriter(OperandType operand_type, Graph residents, float epsilon, std::int64_t snapshots)
    : Builder(std::move(operand_type), std::move(residents)), epsilon_(epsilon), snapshots_(snapshots) {}

TensorId BlockWriter::norm(TensorId x, TensorId weight) {
    return mul(rms_norm(x, epsilon_, (*this)[weight].width), weight);
}

TensorId BlockWriter::linear(const Linear& linear, TensorId x, std::optional<TensorId> experts) {
    if (const std::optional<Mixing>& folded = linear.folded) {
        const auto [entry, is_new] = mixed_.try_emplace({x, folded->signs});
        if (is_new) {
            entry->second = hadamard(folded->signs ? mul(x, *folded->signs) : x, folded->span);
        }
        x = entry->second;
    }
    const TensorId product = matmul(linear.weights, x, experts);
    return linear.bias ? add(product, *linear.bias) : product;
}

TensorId BlockWriter::look_up(const Linear& table, TensorId tokens) {
    const TensorId rows = embed(table.weights, tokens);
    if (!table.folded) {
        return rows;
    }
    const TensorId unfolded = hadamard(rows, table.folded->span);
    return table.folded->signs ? mul(unfolded, *table.folded->signs) : unfolded;
}

TensorId BlockWriter::position_on(int device) {
    return integers_on(device, 1, positions_);
}

Recurrence BlockWriter::recurrence(TensorId state) {
    return {state, integers_on((*this)[state].device, 1 + snapshots_, slots_)};
}

TensorId BlockWriter::integers_on(int device, std::int64_t count, std::vector<TensorId>& made) {
    for (const TensorId id : made) {
        if ((*this)[id].device == device) {
            return id;
        }
    }
    return made.emplace_back(input(count, 1, DataType::i32, device));
}

} // namespace fuselab::engine
