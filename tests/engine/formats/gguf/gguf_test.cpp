#include "engine/formats/gguf/gguf_file.hpp"
#include "engine/formats/gguf/gguf_writer.hpp"
#include "engine/formats/quantize.hpp"
#include "tests/engine/support/scratch_folder.hpp"

#include <gmock/gmock.h>

#include <cstring>
#include <numeric>
#include <random>

namespace fuselab::engine {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Bytes = std::vector<std::byte>;

template <class Action>
std::string refusal(const Action& action) {
    try {
        action();
    } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::bad_input);
        EXPECT_EQ(std::strchr(error.what(), '\n'), nullptr);
        return error.what();
    }
    return "accepted";
}

Bytes ramp(const TensorInfo& tensor) {
    std::vector<float> values(tensor.width * tensor.rows * tensor.matrices);
    std::iota(values.begin(), values.end(), 0.0F);
    return quantized(tensor.type, values);
}

class Gguf : public ::testing::Test {
protected:
    Gguf() {
        metadata.set_text("general.architecture", "llama");
        metadata.set_u32("layers", 32);
        metadata.set_i32("negative", -4);
        metadata.set_f32("epsilon", 0.25F);
        metadata.set_flag("tied", true);
        metadata.set_array("tokens", std::vector<std::string>{"a", "", "ccc"});
        metadata.set_array("types", std::vector<std::int32_t>{1, 2, 3});
    }

    std::filesystem::path write(const std::string& name, std::span<const TensorInfo> infos) {
        GgufWriter writer(folder / name, metadata, infos);
        for (std::size_t i = 0; i < infos.size(); ++i) {
            writer.write(i, ramp(infos[i]));
        }
        writer.commit();
        return folder / name;
    }

    std::filesystem::path write_part(std::uint16_t index) {
        metadata.set_u16("split.no", index);
        metadata.set_u16("split.count", 2);
        metadata.set_i32("split.tensors.count", 2);
        return write("m-0000" + std::to_string(index + 1) + "-of-00002.gguf",
                     std::span(tensors).subspan(index, 1));
    }

    Bytes sample() {
        const MappedFile file(write("sample.gguf", tensors));
        return {file.bytes().begin(), file.bytes().end()};
    }

    /// The refusal of the sample with a number overwritten, `distance` bytes after the first `marker`.
    template <class Number>
    std::string refusal_with(std::string_view marker, std::size_t distance, Number number) {
        Bytes bytes = sample();
        const std::size_t at =
            std::string_view(reinterpret_cast<char*>(bytes.data()), bytes.size()).find(marker);
        std::memcpy(&bytes.at(at + marker.size() + distance), &number, sizeof(number));
        return refusal([&] { parse_gguf(bytes); });
    }

    ScratchFolder folder;
    Metadata metadata;
    std::vector<TensorInfo> tensors = {{"experts", DataType::q4_0, 64, 3, 2}, {"norm", DataType::f32, 8}};
};

TEST_F(Gguf, ReadsWhatWasWritten) {
    const GgufFile file(write("modèle one.gguf", tensors));
    EXPECT_EQ(file.metadata().entries(), metadata.entries());
    EXPECT_EQ(file.metadata().text("general.architecture"), "llama");
    EXPECT_EQ(file.metadata().integer("negative"), -4);
    EXPECT_EQ(file.metadata().number("epsilon"), 0.25);
    EXPECT_EQ(file.metadata().number("layers"), 32);
    EXPECT_EQ(file.metadata().flag("tied"), true);
    EXPECT_EQ(file.metadata().integer("absent"), std::nullopt);
    EXPECT_EQ(file.find("absent"), nullptr);
    for (const TensorInfo& info : tensors) {
        const GgufTensor& tensor = *file.find(info.name);
        EXPECT_EQ(std::tie(tensor.type, tensor.width, tensor.rows, tensor.matrices),
                  std::tie(info.type, info.width, info.rows, info.matrices));
        EXPECT_EQ(Bytes(tensor.data, tensor.data + tensor.bytes()), ramp(info));
    }
}

TEST_F(Gguf, NamesAKeyOfTheWrongKind) {
    EXPECT_THAT(refusal([&] { return metadata.integer("epsilon"); }),
                HasSubstr("'epsilon' is not an integer"));
    EXPECT_THAT(refusal([&] { return metadata.integer("types"); }), HasSubstr("'types' is an array"));
}

TEST_F(Gguf, EveryShorterFileIsCalledCutOff) {
    const Bytes bytes = sample();
    for (std::size_t size = 1; size < bytes.size(); ++size) {
        ASSERT_THAT(refusal([&] { parse_gguf(std::span(bytes).first(size)); }), HasSubstr("cut off")) << size;
    }
}

TEST_F(Gguf, NamesAWeightTypeThatTheEngineLacks) {
    EXPECT_THAT(refusal_with("norm", 12, 21U), HasSubstr("tensor 'norm' has weight type IQ3_S"));
    EXPECT_THAT(refusal_with("experts", 28, 3U), HasSubstr("weight type Q4_1"));
    EXPECT_THAT(refusal_with("norm", 12, 144U), AllOf(HasSubstr("number 144"), HasSubstr("BF16, Q4_0")));
}

TEST_F(Gguf, TellsAnEarlyBonsaiFileFromADamagedOne) {
    tensors = {{"ternary", DataType::pq2_0, 1024, 4}, {"norm", DataType::f32, 8}};
    EXPECT_THAT(refusal_with("ternary", 20, layout_of(DataType::q2_0).gguf_number),
                HasSubstr("PQ2_0's blocks"));
}

TEST_F(Gguf, RefusesImpossibleHeaders) {
    constexpr std::uint64_t huge = ~0ULL - 31;
    EXPECT_THAT(refusal_with("GGUF", 0, 1U), HasSubstr("version 1"));
    EXPECT_THAT(refusal_with("GGUF", 0, 3U << 24U), HasSubstr("big-endian"));
    EXPECT_THAT(refusal_with("GGUF", 4, huge), HasSubstr("tensors, over the limit"));
    EXPECT_THAT(refusal_with("GGUF", 12, huge), HasSubstr("keys, over the limit"));
    EXPECT_THAT(refusal_with("types", 4, 9U), HasSubstr("array of arrays"));
    EXPECT_THAT(refusal_with("types", 8, 1ULL << 62U), HasSubstr("values in one array"));
    EXPECT_THAT(refusal_with("experts", 0, 5U), HasSubstr("5 dimensions"));
    EXPECT_THAT(refusal_with("experts", 4, 48ULL), HasSubstr("not whole blocks"));
    EXPECT_THAT(refusal_with("experts", 12, huge), HasSubstr("impossible dimension"));
    EXPECT_THAT(refusal_with("norm", 16, 32ULL), HasSubstr("'experts' runs into tensor 'norm'"));
    EXPECT_THAT(refusal_with("norm", 16, huge), HasSubstr("impossible offset"));
}

TEST_F(Gguf, ADamagedFileIsRefusedOrStaysInBounds) {
    const Bytes whole = sample();
    std::mt19937 random(7);
    for (int trial = 0; trial < 2000; ++trial) {
        Bytes bytes = whole;
        bytes[random() % 400] = static_cast<std::byte>(random());
        refusal([&] {
            for (const GgufTensor& tensor : parse_gguf(bytes).tensors) {
                EXPECT_TRUE(tensor.widened || tensor.data + tensor.bytes() <= bytes.data() + bytes.size());
            }
        });
    }
}

TEST_F(Gguf, SaysWhatElseAPathIs) {
    const std::string_view pointer = "version https://git-lfs.github.com/spec/v1\n";
    const std::string_view page = "<html>\n<body>";
    EXPECT_THAT(refusal([&] { parse_gguf(std::as_bytes(std::span(pointer))); }), HasSubstr("Git LFS"));
    EXPECT_THAT(refusal([&] { parse_gguf(std::as_bytes(std::span(page))); }), HasSubstr("'<html>?<body>'"));
    EXPECT_THAT(refusal([&] { return GgufFile(folder.path()); }), HasSubstr("folder"));
    EXPECT_THAT(refusal([&] { return GgufFile(folder / "no.gguf"); }), HasSubstr("no.gguf: cannot open"));
}

TEST_F(Gguf, RefusesATensorTwice) {
    tensors.push_back(tensors.front());
    EXPECT_THAT(refusal([&] { return GgufFile(write("twice.gguf", tensors)); }), HasSubstr("appears twice"));
}

TEST_F(Gguf, AnyPartOpensTheWholeModel) {
    for (const std::filesystem::path& part : {write_part(0), write_part(1)}) {
        const GgufFile file(part);
        ASSERT_EQ(file.tensors().size(), 2);
        EXPECT_EQ(file.metadata().integer("split.no"), 0);
        EXPECT_EQ(std::memcmp(file.find("norm")->data, ramp(tensors[1]).data(), tensors[1].bytes()), 0);
    }
}

TEST_F(Gguf, NamesAMissingOrRenamedPart) {
    const std::filesystem::path first = write_part(0);
    EXPECT_THAT(refusal([&] { return GgufFile(first); }),
                HasSubstr("part m-00002-of-00002.gguf: cannot open"));
    std::filesystem::rename(first, folder / "m.gguf");
    EXPECT_THAT(refusal([&] { return GgufFile(folder / "m.gguf"); }), HasSubstr("-00001-of-00002.gguf"));
}

TEST_F(Gguf, AnAbandonedWriterLeavesTheOldFileAlone) {
    const std::filesystem::path path = write("kept.gguf", tensors);
    GgufWriter(path, {}, tensors).write(1, Bytes(32));
    EXPECT_EQ(GgufFile(path).metadata().integer("layers"), 32);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

} // namespace
} // namespace fuselab::engine
