// Writes a synthetic model, in pieces that threads draw and write independently.
#include "engine/formats/gguf/gguf_writer.hpp"
#include "engine/synthetic/description.hpp"
#include "engine/synthetic/random_weights.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

namespace fuselab::engine {
namespace {

/// Small enough to be still in the core's cache when it is written.
constexpr std::size_t piece_bytes = 1U << 20U;

struct Piece {
    std::size_t tensor;
    std::int64_t first_row;
    std::int64_t rows;
};

std::vector<Piece> pieces_of(std::span<const TensorInfo> tensors) {
    std::vector<Piece> pieces;
    for (std::size_t index = 0; index < tensors.size(); ++index) {
        const std::int64_t rows = tensors[index].rows * tensors[index].matrices;
        const auto each = static_cast<std::int64_t>(piece_bytes / tensors[index].row_bytes()) + 1;
        for (std::int64_t first = 0; first < rows; first += each) {
            pieces.push_back({index, first, std::min(each, rows - first)});
        }
    }
    return pieces;
}

std::vector<TensorInfo> checked_tensors(const SyntheticModel& model, std::span<const TensorRecipe> recipes) {
    if (model.shape.vocabulary <= unprintable_tokens) {
        throw malformed(fmt::format("a synthetic vocabulary needs more than {} tokens", unprintable_tokens));
    }
    std::vector<TensorInfo> tensors;
    for (const TensorRecipe& recipe : recipes) {
        const TensorInfo& tensor = tensors.emplace_back(recipe.info);
        if (tensor.width == 0 || tensor.width % layout_of(tensor.type).block_values != 0) {
            throw malformed(fmt::format("{} would be {} wide, which is not whole blocks of {}", tensor.name,
                                        tensor.width, name_of(tensor.type)));
        }
    }
    return tensors;
}

void check_room(const std::filesystem::path& path, std::uint64_t bytes) {
    std::error_code unknown;
    const std::uintmax_t free =
        std::filesystem::space(path.has_parent_path() ? path.parent_path() : ".", unknown).available;
    if (!unknown && free < bytes) {
        throw Error(ErrorKind::system,
                    fmt::format("{} needs {} bytes, and its disk has {} free", path.string(), bytes, free));
    }
}

} // namespace

std::uint64_t count_parameters(const ModelShape& shape) {
    return count_weight_bytes({shape, {DataType::f32}}) / sizeof(float);
}

std::uint64_t count_weight_bytes(const SyntheticModel& model) {
    std::uint64_t bytes = 0;
    for (const TensorRecipe& recipe : recipes_of(model)) {
        bytes += recipe.info.bytes();
    }
    return bytes;
}

void write_synthetic_model(const SyntheticModel& model, const std::filesystem::path& path) {
    const std::vector<TensorRecipe> recipes = recipes_of(model);
    const std::vector<TensorInfo> tensors = checked_tensors(model, recipes);
    const std::vector<Piece> pieces = pieces_of(tensors);
    check_room(path, count_weight_bytes(model));
    GgufWriter writer(path, describe_synthetic(model), tensors);

    std::atomic<std::size_t> next = 0;
    const auto write_pieces = [&] {
        std::vector<std::byte> bytes;
        for (std::size_t index = next++; index < pieces.size(); index = next++) {
            const Piece& piece = pieces[index];
            const std::size_t row_bytes = tensors[piece.tensor].row_bytes();
            bytes.resize(piece.rows * row_bytes);
            fill_rows(recipes[piece.tensor], model.seed, piece.first_row, bytes);
            writer.write(piece.tensor, bytes, piece.first_row * row_bytes);
        }
    };
    // Past this many, threads only wait for the file system.
    std::vector<std::future<void>> threads(std::clamp(std::thread::hardware_concurrency(), 1U, 16U));
    std::ranges::generate(threads, [&] { return std::async(std::launch::async, write_pieces); });
    for (std::future<void>& thread : threads) {
        thread.get();
    }
    writer.commit();
}

} // namespace fuselab::engine
