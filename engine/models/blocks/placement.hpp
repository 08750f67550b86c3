// Takes a file's tensors onto devices. A block says which of its units may be parted and asks for their
// slices; which devices there are, and what each one's share is, is known only here.
#pragma once

#include "engine/models/blocks/block.hpp"
#include "engine/models/blocks/layout.hpp"
#include "engine/models/blocks/residents.hpp"
#include "engine/models/file/folding.hpp"
#include "engine/models/file/hyperparameters.hpp"
#include "engine/models/file/tensor_catalogue.hpp"

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace fuselab::engine {

/// A matrix of the file, with its bias if it has one.
struct WholeLinear {
    const GgufTensor* weights = nullptr;
    const GgufTensor* bias = nullptr;
    std::int64_t folded_span = 1;

    /// Its inputs can be parted only at multiples of this.
    [[nodiscard]] std::int64_t input_granule() const;
};

/// The values of a portion of units, each so many values wide.
inline Ranges ranges_of(const Portion& units, std::int64_t unit) {
    return {{units.first * unit, units.count * unit}};
}

/// Names are those of the file, less the "blk.N." of the layer at hand. Every failure is an Error that names
/// the tensor or the key.
class Placement {
public:
    /// The file and the residents must outlive this object.
    Placement(const GgufFile& file, Hyperparameters sizes, Layout layout, std::size_t devices,
              Residents& residents);

    /// What follows belongs to this layer, or with none to the ends of the model.
    void enter(std::optional<std::int64_t> layer);

    [[nodiscard]] std::int64_t layer() const { return layer_; }
    [[nodiscard]] const Hyperparameters& sizes() const { return sizes_; }
    [[nodiscard]] const Metadata& metadata() const { return metadata_; }
    [[nodiscard]] const Folding& folding() const { return folding_; }
    [[nodiscard]] bool has(const std::string& name) const { return catalogue_.has(prefix_ + name); }
    [[nodiscard]] std::int64_t rows_of(const std::string& name) const {
        return catalogue_.rows_of(prefix_ + name);
    }

    /// Of a key of the architecture, as read_count gives it.
    [[nodiscard]] std::int64_t count(std::string_view key, std::optional<std::int64_t> usual = {}) const;

    /// Each device's part of this layer's `units`.
    [[nodiscard]] std::vector<Portion> portions(std::int64_t units, std::int64_t granule) const;

    WholeLinear whole(const std::string& stem, std::int64_t inputs, std::int64_t outputs,
                      std::int64_t matrices = 1);
    Linear all_of(const WholeLinear& whole, int device) { return some_outputs(whole, {}, device); }
    Linear some_outputs(const WholeLinear& whole, const Ranges& outputs, int device);

    /// The devices' results are summed, so only the one with the first input adds the bias.
    Linear some_inputs(const WholeLinear& whole, const Ranges& inputs, int device);

    /// A row for each token.
    Linear table(const std::string& stem, std::int64_t tokens, int device);

    /// A tensor of f32 that is no matrix of a product: a norm's weight, or the taps of a convolution.
    TensorId constants(const std::string& name, std::int64_t width, std::int64_t rows, int device,
                       const Slice& slice = {});
    TensorId row(const std::string& name, std::int64_t width, int device) {
        return constants(name, width, 1, device);
    }

    /// All but its position, which is an input.
    Rotation rotation(Pairing pairing, int device);

    KvCache cache(std::int64_t heads, int device);
    TensorId recurrent_state(const std::string& name, std::int64_t width, int device);

    /// The states declared since the last call.
    std::vector<TensorId> take_states() { return std::exchange(states_, {}); }

    /// Leaves them unread.
    void pass_over_draft_layers();
    void require_all_used() const { catalogue_.require_all_used(); }

private:
    [[nodiscard]] std::optional<Mixing> mixing_of(const WholeLinear& whole, const Ranges& inputs, int device);

    const Metadata& metadata_;
    TensorCatalogue catalogue_;
    Hyperparameters sizes_;
    Layout layout_;
    Folding folding_;
    Residents& residents_;
    std::vector<double> shares_;
    std::int64_t layer_ = 0;
    std::string prefix_;
    std::optional<GgufTensor> frequencies_;
    float rope_magnitude_ = 1;
    std::map<std::int64_t, GgufTensor> signs_; // by width
    std::vector<TensorId> states_;
};

} // namespace fuselab::engine
