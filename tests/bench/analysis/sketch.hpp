// A step written as a few lines of text:
//   x = NONE 64x4 @1         a leaf of that shape in slot 1; "@1+16" lies 16 bytes into the slot
//   n = RMS_NORM x @2        a node; it has the shape of its last source that is no weight, unless one is
//   given > rms_norm @1 @2 3us     a launch, with its arguments and its time
// A leaf whose name starts with 'w' is a weight. "output" and a type such as ":f16" may follow a tensor.
#pragma once

#include "bench/analysis/account.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>

namespace fuselab::bench::analysis {

inline Address slot_address(std::string_view word) {
    word.remove_prefix(1);
    const Address slot = *take_number<Address>(word);
    return 0x7f00'0000'0000 + (slot << 20U) + (word.empty() ? 0 : *as_number<Address>(word.substr(1)));
}

inline void sketch_tensor(Step& step, const std::vector<std::string_view>& words) {
    Tensor tensor{.is_leaf = words[2] == "NONE", .op = std::string(words[2]), .name = std::string(words[0])};
    tensor.type = "f32";
    tensor.buffer = "CUDA0";
    tensor.ggml_op = tensor.op;
    tensor.sizes[0] = 64;
    tensor.is_weight = tensor.is_leaf && tensor.name.starts_with('w');
    tensor.borrows_memory = tensor.is_view();
    for (const std::string_view word : std::span(words).subspan(3)) {
        if (word.starts_with('@')) {
            tensor.address = slot_address(word);
        } else if (word.starts_with(':')) {
            tensor.type = word.substr(1);
        } else if (word == "output") {
            tensor.is_output = true;
        } else if (is_digit(word.front())) {
            tensor.sizes = {1, 1, 1, 1};
            std::ranges::transform(split(word, "x"), tensor.sizes.begin(),
                                   [](std::string_view size) { return *as_number<std::int64_t>(size); });
        } else {
            const Id source = std::ranges::find(step.tensors, word, &Tensor::name) - step.tensors.begin();
            tensor.sizes = step.tensors.at(source).is_weight ? tensor.sizes : step.tensors[source].sizes;
            tensor.sources.push_back(source);
        }
    }
    tensor.bytes = sizeof(float);
    for (std::size_t dimension = 0; dimension < tensor.sizes.size(); ++dimension) {
        tensor.strides.at(dimension) = tensor.bytes;
        tensor.bytes *= tensor.sizes.at(dimension);
    }
    step.tensors.push_back(tensor);
}

inline Step sketch(std::string_view text) {
    Step step;
    for (const std::string_view line : items_of(text, '\n')) {
        std::vector<std::string_view> words = split(line, " ");
        std::erase(words, "");
        if (words.empty()) {
            continue;
        }
        if (words[0] != ">") {
            sketch_tensor(step, words);
            continue;
        }
        Launch& launch = step.launches.emplace_back(Launch{std::string(words[1]), 2000});
        for (const std::string_view word : std::span(words).subspan(2)) {
            if (word.starts_with('@')) {
                launch.words.push_back(slot_address(word));
            } else {
                launch.nanoseconds = *leading_number<std::int64_t>(word) * 1000;
            }
        }
    }
    return step;
}

/// "n+m:1 y:2?": each group's nodes, its launches, and whether it is uncertain.
inline std::string groups_text(const Account& account) {
    std::string text;
    for (const Group& group : account.placement.groups()) {
        for (const Id node : group.nodes) {
            text += account.graph[node].name + (node == group.nodes.back() ? ":" : "+");
        }
        text += std::to_string(group.launches.size()) + (group.basis == Basis::uncertain ? "? " : " ");
    }
    return std::string(trimmed(text));
}

} // namespace fuselab::bench::analysis
