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
    EXPECT_EQ(whole.output.weights, whole.embedding);
    const Model split = lay_out({}, 2);
    EXPECT_EQ(split.residents.graph()[split.embedding].device, 0);
    EXPECT_EQ(split.residents.graph()[split.output.weights].device, 1);
}

TEST_F(ModelLayout, ALayerSplitGivesEachDeviceARunOfLayers) {
    std::vector<int> devices;
    for (const Layer& layer : lay_out({.split = {SplitMode::layer, {0, 3, 1}}}, 3).layers) {
        ASSERT_EQ(layer.attention.size(), 1);
        devices.push_back(layer.attention.front().device);
    }
    EXPECT_THAT(devices, ElementsAre(1, 1, 1, 2));
}

TEST_F(ModelLayout, ATensorSplitCutsAtWholeHeadsAndBlocks) {
    const auto widths = [&](DataType type) {
        start_from({.weights = {type}});
        const Model model = lay_out({.split = {SplitMode::tensor, {2.9, 1.1}}}, 2);
        std::vector<std::int64_t> cut;
        for (const AttentionShard& shard : model.layers[0].attention) {
            cut.push_back(model.residents.graph()[shard.output.weights].width);
        }
        for (const FeedForwardShard& shard : model.layers[0].feed_forward) {
            cut.push_back(model.residents.graph()[shard.down.weights].width);
        }
        return cut;
    };
    EXPECT_THAT(widths(DataType::q4_0), ElementsAre(384, 128, 384, 128));
    EXPECT_THAT(widths(DataType::q4_k), ElementsAre(256, 256, 256, 256));
}

TEST_F(ModelLayout, ATensorSplitAddsAnOutputBiasOnce) {
    tensors.push_back({.name = "blk.0.attn_output.bias", .width = 256});
    const Model model = lay_out({.split = {SplitMode::tensor}}, 2);
    EXPECT_TRUE(model.layers[0].attention[0].output.bias);
    EXPECT_FALSE(model.layers[0].attention[1].output.bias);
}

} // namespace
} // namespace fuselab::engine
