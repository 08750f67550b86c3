#include "engine/models/file/tensor_catalogue.hpp"

#include <fmt/format.h>

namespace fuselab::engine {

const GgufTensor& TensorCatalogue::find(const std::string& name) const {
    const GgufTensor* tensor = file_.find(name);
    if (tensor == nullptr) {
        throw malformed(fmt::format("the model has no tensor '{}'", name));
    }
    return *tensor;
}

const GgufTensor& TensorCatalogue::matrix(const std::string& name, std::int64_t width, std::int64_t rows,
                                          std::int64_t matrices) {
    const GgufTensor& tensor = find(name);
    if (tensor.width != width || tensor.rows != rows || tensor.matrices != matrices) {
        throw malformed(fmt::format("tensor '{}' is {} x {} x {} where the model's sizes imply {} x {} x {}",
                                    name, tensor.width, tensor.rows, tensor.matrices, width, rows, matrices));
    }
    if (tensor.bytes() == 0) {
        throw malformed(fmt::format("tensor '{}' is empty", name));
    }
    used_.insert(&tensor);
    return tensor;
}

const GgufTensor& TensorCatalogue::floats(const std::string& name, std::int64_t width, std::int64_t rows) {
    const GgufTensor& tensor = matrix(name, width, rows);
    if (tensor.type != DataType::f32) {
        throw malformed(fmt::format("tensor '{}' is {}, but norms, biases and convolutions must be f32", name,
                                    name_of(tensor.type)));
    }
    return tensor;
}

void TensorCatalogue::pass_over(const std::function<bool(std::string_view name)>& wanted) {
    for (const GgufTensor& tensor : file_.tensors()) {
        if (wanted(tensor.name)) {
            used_.insert(&tensor);
        }
    }
}

void TensorCatalogue::require_all_used() const {
    for (const GgufTensor& tensor : file_.tensors()) {
        if (!used_.contains(&tensor)) {
            throw malformed(fmt::format("the model needs an operation on tensor {}, which the engine lacks",
                                        quoted_name(tensor.name)));
        }
    }
}

} // namespace fuselab::engine
