// Where a model's parts go, and what is said of a model that the engine cannot run.
#include "engine/formats/gguf/gguf_writer.hpp"
#include "engine/models/model.hpp"
#include "engine/synthetic/synthetic.hpp"
#include "tests/engine/support/scratch_folder.hpp"

#include <gmock/gmock.h>

#include <algorithm>

namespace fuselab::engine {
namespace {

using testing::ElementsAre;

class ModelLayout : public testing::Test {
protected:
    ModelLayout() { start_from({}); }

    void start_from(const SyntheticModel& model) {
        write_synthetic_model(model, folder_ / "source.gguf");
        const GgufFile source(folder_ / "source.gguf");
        metadata = source.metadata();
        tensors.clear();
        for (const TensorInfo& tensor : source.tensors()) {
            tensors.push_back(tensor);
        }
    }

    TensorInfo& tensor(const std::string& name) {
        return *std::ranges::find(tensors, name, &TensorInfo::name);
    }

    /// Of a file with the metadata and tensors as they now are.
    Model lay_out(const Layout& layout = {}, std::size_t devices = 1) {
        GgufWriter(folder_ / "edited.gguf", metadata, tensors).commit();
        return lay_out_model(file_.emplace(folder_ / "edited.gguf"), layout, devices);
    }

    /// Then restores the model.
    void expect_refusal(const std::string& words) {
        EXPECT_THAT([&] { lay_out(); }, testing::Throws<Error>(testing::AllOf(
                                            testing::Property(&Error::kind, ErrorKind::bad_input),
                                            testing::Property(&Error::what, testing::HasSubstr(words)))));
        start_from({});
    }

    Metadata metadata;
    std::vector<TensorInfo> tensors;

private:
    ScratchFolder folder_;
    std::optional<GgufFile> file_;
};

TEST_F(ModelLayout, RefusalsNameWhatTheModelNeeds) {
    metadata.set_text("general.architecture", "gemma3");
    expect_refusal("needs the architecture 'gemma3'; the engine runs llama, qwen2, qwen3, qwen3moe");
    metadata.set_text("llama.rope.scaling.type", "longrope");
    expect_refusal("needs the RoPE scaling 'longrope'");
    metadata.set_u32("llama.attention.value_length", 32);
    expect_refusal("needs key and value heads of different widths");
    metadata.set_flag("llama.attention.causal", false);
    expect_refusal("not causal");
    tensors.push_back({.name = "blk.0.ffn_gate_shexp.weight", .width = 256});
    expect_refusal("needs an operation on tensor 'blk.0.ffn_gate_shexp.weight'");
}

TEST_F(ModelLayout, ADamagedModelIsRefusedByTheKeyOrTensorAtFault) {
    metadata = {};
    expect_refusal("no general.architecture");
    metadata.set_u32("llama.attention.head_count", 0);
    expect_refusal("llama.attention.head_count cannot be 0");
    metadata.set_u32("llama.attention.head_count_kv", 3);
    expect_refusal("8 heads cannot share 3 KV heads");
    metadata.set_u32("llama.block_count", 2'000'000'000);
    expect_refusal("no tensor 'blk.4.attn_q.weight'");
    metadata.set_u32("llama.rope.dimension_count", 66);
    expect_refusal("RoPE cannot turn 66");
    metadata.set_f32("llama.rope.freq_base", -1);
    expect_refusal("no finite frequencies");
    metadata.set_u32("llama.expert_count", 4);
    expect_refusal("llama.expert_used_count");
    tensor("blk.2.ffn_down.weight").rows = 128;
    expect_refusal("'blk.2.ffn_down.weight' is 512 x 128 x 1 where the model's sizes imply 512 x 256 x 1");
    tensor("output_norm.weight").type = DataType::f16;
    expect_refusal("'output_norm.weight' is f16");
}

TEST_F(ModelLayout, TiedEmbeddingsAreStoredOnceOnEachDeviceThatNeedsThem) {
    start_from({.shape = {.tied_embeddings = true}});
    const Model whole = lay_out();
    EXPECT_EQ(whole.trunk.output.weights, whole.trunk.embedding.weights);
    const Model split = lay_out({}, 2);
    EXPECT_EQ(split.residents.graph()[split.trunk.embedding.weights].device, 0);
    EXPECT_EQ(split.residents.graph()[split.trunk.output.weights].device, 1);
}

TEST_F(ModelLayout, ALayerSplitGivesEachDeviceARunOfLayers) {
    std::vector<int> devices;
    const Model model = lay_out({.split = {SplitMode::layer, {0, 3, 1}}}, 3);
    for (const Layer& layer : model.trunk.layers) {
        ASSERT_EQ(layer.mixer.size(), 1);
        devices.push_back(layer.mixer.front().device);
    }
    EXPECT_THAT(devices, ElementsAre(1, 1, 1, 2));
}

TEST_F(ModelLayout, ATensorSplitCutsAtWholeHeadsAndBlocks) {
    const auto widths = [&](DataType type) {
        start_from({.weights = {type}});
        const Model model = lay_out({.split = {SplitMode::tensor, {2.9, 1.1}}}, 2);
        std::vector<std::int64_t> cut;
        for (const Tensor& part : model.residents.graph().tensors) {
            if (part.name == "blk.0.attn_output.weight" || part.name == "blk.0.ffn_down.weight") {
                cut.push_back(part.width);
            }
        }
        return cut;
    };
    EXPECT_THAT(widths(DataType::q4_0), ElementsAre(384, 128, 384, 128));
    EXPECT_THAT(widths(DataType::q4_k), ElementsAre(256, 256, 256, 256));
}

TEST_F(ModelLayout, ATensorSplitAddsAnOutputBiasOnce) {
    tensors.push_back({.name = "blk.0.attn_output.bias", .width = 256});
    const Model model = lay_out({.split = {SplitMode::tensor}}, 2);
    EXPECT_TRUE(model.trunk.layers[0].mixer[0].output->bias);
    EXPECT_FALSE(model.trunk.layers[0].mixer[1].output->bias);
}

TEST_F(ModelLayout, ADamagedHybridIsRefusedByTheKeyAtFault) {
    const auto refused = [&](const char* key, std::uint32_t value, const char* words) {
        start_from(parse_synthetic_name("synth:tiny-bonsai:q4_0"));
        metadata.set_u32(key, value);
        expect_refusal(words);
    };
    refused("qwen35.ssm.group_count", 4, "6 value heads cannot share 4 key heads");
    refused("qwen35.ssm.inner_size", 384, "keys and values differ in width");
    refused("qwen35.ssm.conv_kernel", 1, "qwen35.ssm.conv_kernel cannot be 1");
    refused("qwen35.full_attention_interval", 2, "no tensor 'blk.1.attn_q.weight'");
    refused("qwen35.nextn_predict_layers", 5, "no layer of its own");
    refused("qwen35.attention.recurrent_layers", 1, "is not an array of numbers");
    refused("prism.hadamard.version", 3, "needs prism.hadamard.version 3");
    refused("prism.hadamard.block_size", 1, "block_size cannot be 1");
    refused("prism.hadamard.block_size", 96, "block_size cannot be 96");
    refused("prism.hadamard.block_size", 512, "does not fit the 256 inputs");
    refused("prism.hadamard.twist", 1, "needs 'prism.hadamard.twist'");
    start_from(parse_synthetic_name("synth:tiny-bonsai:q4_0"));
    metadata.set_array("prism.hadamard.sign_values", std::vector{1, -1});
    expect_refusal("sign_values is not a run of 1 and -1");
}

TEST_F(ModelLayout, AListOfRecurrentLayersOverridesTheInterval) {
    start_from(parse_synthetic_name("synth:tiny-hybrid:q4_0"));
    metadata.set_u32("qwen35.full_attention_interval", 2);
    metadata.set("qwen35.attention.recurrent_layers", {ValueType::boolean, true, {1, 1, 1, 0, 0}});
    EXPECT_TRUE(lay_out().is_recurrent());
    metadata.set("qwen35.attention.recurrent_layers", {ValueType::boolean, true, {1, 1}});
    expect_refusal("lists 2 of 4 layers");
}

TEST_F(ModelLayout, TheMtpBlockTakesMemoryOnlyWhenDraftsAreAskedFor) {
    EXPECT_THAT([&] { lay_out({.draft_depth = 3}); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("MTP")));
    start_from(parse_synthetic_name("synth:tiny-hybrid:q4_0"));
    const auto has_block = [](const Model& model) {
        return std::ranges::any_of(model.residents.graph().tensors,
                                   [](const Tensor& part) { return part.name.starts_with("blk.4."); });
    };
    EXPECT_FALSE(has_block(lay_out()));
    EXPECT_TRUE(has_block(lay_out({.draft_depth = 3})));
}

} // namespace
} // namespace fuselab::engine
