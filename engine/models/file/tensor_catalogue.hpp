// Hands out a file's tensors by name, holding each to the shape that the model implies, and notices those
// that nobody asked for. Every failure is a bad_input Error that names the tensor.
#pragma once

#include "engine/formats/gguf/gguf_file.hpp"

#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace fuselab::engine {

class TensorCatalogue {
public:
    explicit TensorCatalogue(const GgufFile& file) : file_(file) {}

    [[nodiscard]] bool has(const std::string& name) const { return file_.find(name) != nullptr; }
    [[nodiscard]] std::int64_t rows_of(const std::string& name) const { return find(name).rows; }

    const GgufTensor& matrix(const std::string& name, std::int64_t width, std::int64_t rows,
                             std::int64_t matrices = 1);

    /// Of f32.
    const GgufTensor& floats(const std::string& name, std::int64_t width, std::int64_t rows = 1);

    /// Counts the tensors of such names as used.
    void pass_over(const std::function<bool(std::string_view name)>& wanted);

    /// A tensor left over stands for a part of the model that the engine would silently skip.
    void require_all_used() const;

private:
    [[nodiscard]] const GgufTensor& find(const std::string& name) const;

    const GgufFile& file_;
    std::set<const GgufTensor*> used_;
};

} // namespace fuselab::engine
