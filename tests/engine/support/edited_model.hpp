// A model file of f32 tensors in memory, for a test to change and write again.
#pragma once

#include "engine/formats/gguf/gguf_file.hpp"
#include "engine/formats/gguf/gguf_writer.hpp"
#include "engine/formats/quantize.hpp"

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace fuselab::engine {

struct EditedModel {
    struct Entry {
        TensorInfo info;
        std::vector<float> values;
    };

    explicit EditedModel(const std::filesystem::path& path) {
        const GgufFile file(path);
        metadata = file.metadata();
        for (const GgufTensor& tensor : file.tensors()) {
            entries[tensor.name] = {static_cast<const TensorInfo&>(tensor),
                                    dequantized(tensor.type, {tensor.data, tensor.bytes()})};
        }
    }

    void write(const std::filesystem::path& path) const {
        std::vector<TensorInfo> tensors;
        tensors.reserve(entries.size());
        for (const auto& [name, entry] : entries) {
            tensors.push_back(entry.info);
        }
        GgufWriter writer(path, metadata, tensors);
        for (std::size_t i = 0; i < tensors.size(); ++i) {
            writer.write(i, std::as_bytes(std::span(entries.at(tensors[i].name).values)));
        }
        writer.commit();
    }

    Metadata metadata;
    std::map<std::string, Entry> entries;
};

} // namespace fuselab::engine
