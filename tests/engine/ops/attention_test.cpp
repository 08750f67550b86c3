// Rope, Store, RopeStore and Attention against the reference. A cache's layout is the back end's own, so what
// was stored is seen through attention.
#include "tests/engine/harness/backend_test.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace fuselab::engine {
namespace {

constexpr std::array cache_types = {DataType::f16, DataType::q8_0, DataType::q4_0};

/// Who rotates and stores the new tokens.
enum class Front : std::uint8_t { nobody, rope_and_store, rope_store, attention };

struct Heads {
    DataType cache_type = DataType::f16;
    std::int64_t width = 64;
    std::int64_t group = 1; // query heads for each KV head
    std::int64_t kv_heads = 2;
    Pairing pairing = Pairing::adjacent;
    bool norms = false;
    bool partly_rotated = false;
    bool mixed = false; // by Hadamard transforms, as for a quantized cache
    bool gated = false;
};

struct Span {
    std::int64_t tokens = 1;
    std::int64_t position = 0;
    std::int64_t spare = 3; // rows of the cache past the last token
};

class AttentionOp : public BackendTest {
protected:
    static Projections projections(Rig& rig, const Heads& heads, const Span& span, TensorId position) {
        const std::int64_t width = heads.kv_heads * heads.width;
        // Large queries make the softmax peaked, so that a wrong row matters.
        const TensorId query = rig.floats(width * heads.group, span.tokens, 4);
        Projections fresh{.query = rig.apply(query, {.function = Function::scale, .a = 1}),
                          .key = rig.floats(width, span.tokens, 1.5F),
                          .value = rig.floats(width, span.tokens, 2),
                          .rotation = rig.rotation(position, heads.width, heads.pairing,
                                                   heads.width / (heads.partly_rotated ? 4 : 2))};
        if (heads.norms) {
            fresh.query_norm = Norm{usual_epsilon, rig.constant(heads.width)};
            fresh.key_norm = Norm{usual_epsilon, rig.constant(heads.width)};
        }
        if (heads.mixed) {
            fresh.key_mixing = heads.width;
            fresh.value_mixing = 64;
        }
        return fresh;
    }

    void check(Front front, const Heads& heads, const Span& span) {
        Rig rig(backend());
        const KvCache cache = rig.full_cache(heads.cache_type, heads.kv_heads * heads.width,
                                             span.position + span.tokens + span.spare);
        const TensorId position = rig.position(span.position);
        const Projections fresh = projections(rig, heads, span, position);
        const float scale = 1 / std::sqrt(static_cast<float>(heads.width));
        Attention op{fresh.query, cache, position,
                     heads.width, scale, rig.result("attended", rig[fresh.query].width, span.tokens)};
        op.output_mixing = fresh.value_mixing;
        if (heads.gated) {
            op.gate = rig.floats(rig[fresh.query].width, span.tokens, 3);
        }
        if (front == Front::rope_and_store) {
            op.query = rig.rope(fresh.query, fresh.rotation);
            rig.store(rig.rope(fresh.key, fresh.rotation), position, cache.keys);
            rig.store(fresh.value, position, cache.values);
        } else if (front == Front::rope_store) {
            const TensorId rotated = rig.result("rotated", rig[fresh.query].width, span.tokens);
            rig.append(RopeStore{fresh, cache, rotated});
            op.query = rotated;
        } else if (front == Front::attention) {
            op.query = fresh;
        }
        rig.append(op);
        rig.output(op.output);
        if (front == Front::attention) { // what it stored must be there for the next token
            rig.enter("next_token");
            const TensorId query = rig.floats(rig[fresh.query].width, 1, 4);
            rig.output(rig.attention(query, cache, rig.position(span.position + 1), heads.width, scale));
        }
        const std::string note =
            fmt::format("heads of {}, {} a group, {} tokens at {}, {}{}:", heads.width, heads.group,
                        span.tokens, span.position, heads.pairing == Pairing::halves ? "halves" : "adjacent",
                        heads.partly_rotated ? ", partly rotated" : "");
        expect_reference(rig.sample(), note);
    }

    /// Each cache type, head width and group size, with `each` of the spans, taken in turn.
    void sweep(Front front, const std::vector<Span>& spans, std::size_t each, std::int64_t kv_heads = 2) {
        std::size_t turn = 0;
        for (const DataType type : cache_types) {
            for (const std::int64_t width : {64, 128}) {
                for (const std::int64_t group : {1, 3, 4, 7, 8}) {
                    for (std::size_t i = 0; i < each; ++i, ++turn) {
                        const Heads heads{type,
                                          width,
                                          group,
                                          kv_heads,
                                          turn % 2 == 0 ? Pairing::adjacent : Pairing::halves,
                                          front >= Front::rope_store && turn % 3 == 1,
                                          turn % 7 == 6};
                        check(front, heads, spans[turn % spans.size()]);
                    }
                }
            }
        }
    }
};

TEST_P(AttentionOp, OneToken) {
    sweep(Front::nobody, {{1, 0}, {1, 1}, {1, 31}, {1, 64, 0}, {1, 127}, {1, 300}, {1, 5, 700}}, 3);
}

TEST_P(AttentionOp, OneTokenAtDepth) {
    sweep(Front::nobody, {{1, 1023}, {1, 1024, 0}, {1, 2500}, {1, 4099}}, 1, 1);
}

TEST_P(AttentionOp, FewTokens) {
    sweep(Front::nobody, {{2, 0}, {3, 62}, {4, 127, 0}, {8, 300}, {9, 17}, {2, 255}, {8, 0}}, 2);
}

TEST_P(AttentionOp, FewTokensAtDepth) {
    sweep(Front::nobody, {{2, 2047}, {4, 1500}, {9, 1020}}, 1, 1);
}

TEST_P(AttentionOp, Prompt) {
    sweep(Front::nobody, {{33, 0}, {33, 95, 0}, {64, 64}, {17, 300}}, 1);
    sweep(Front::nobody, {{200, 0, 0}, {130, 57}, {33, 1100}}, 1, 1);
}

TEST_P(AttentionOp, ManyKvHeads) {
    for (const Span span : {Span{1, 200}, Span{4, 70}, Span{40, 9}}) {
        check(Front::rope_and_store, {DataType::f16, 128, 4, 8}, span);
        check(Front::rope_and_store, {DataType::q8_0, 64, 3, 3}, span);
        check(Front::rope_and_store, {DataType::f16, 128, 16, 2}, span);
    }
}

TEST_P(AttentionOp, AfterRopeAndStore) {
    sweep(Front::rope_and_store, {{1, 0}, {1, 9}, {3, 2}, {33, 7}}, 1);
}

TEST_P(AttentionOp, AfterRopeStore) {
    sweep(Front::rope_store, {{1, 0}, {1, 9}, {2, 1}, {8, 30}, {33, 7}}, 2);
}

TEST_P(AttentionOp, RotatesAndStoresItself) {
    sweep(Front::attention, {{1, 0}, {1, 1}, {1, 6}, {1, 63}, {1, 64}, {1, 128}, {1, 300}, {1, 2, 900}}, 4);
}

TEST_P(AttentionOp, RotatesAndStoresItselfAtDepth) {
    sweep(Front::attention, {{1, 1023}, {1, 1024}, {1, 3000}}, 1, 1);
}

TEST_P(AttentionOp, MixedAndGatedHeadsOfEachWidth) {
    const std::array spans = {Span{1, 0}, Span{1, 130}, Span{1, 700}, Span{5, 400}, Span{37, 50}};
    std::size_t turn = 0;
    for (const std::int64_t width : {64, 128, 256}) {
        for (const Span& span : spans) {
            for (const std::int64_t group : {3, 10}) {
                const DataType type = cache_types[++turn % cache_types.size()];
                const Heads heads{type,
                                  width,
                                  group,
                                  group == 3 ? 2 : 1,
                                  Pairing::halves,
                                  true,
                                  true,
                                  is_quantized(type),
                                  turn % 4 != 0};
                check(span.tokens == 1 ? Front::attention : Front::rope_store, heads, span);
            }
        }
    }
}

TEST_P(AttentionOp, Rope) {
    for (const Pairing pairing : {Pairing::adjacent, Pairing::halves}) {
        for (const auto& [width, pairs] : {std::pair{64, 32}, {128, 64}, {128, 32}, {256, 32}}) {
            for (const Span span : {Span{1, 0}, Span{1, 4000}, Span{9, 77}, Span{200, 131000}}) {
                Rig rig(backend());
                const Rotation rotation = rig.rotation(rig.position(span.position), width, pairing, pairs);
                rig.output(rig.rope(rig.floats(3 * width, span.tokens), rotation));
                rig.observe(rig.rope(rig.scratch(width, span.tokens), rotation));
                expect_reference(rig.sample(), fmt::format("at {}:", span.position));
            }
        }
    }
}

FUSELAB_ON_EVERY_BACKEND(AttentionOp);

} // namespace
} // namespace fuselab::engine
