#include "bench/arms/workers/engine/greedy_tokenizer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

namespace fuselab::bench {
namespace {

/// Byte-level BPE writes a visible Latin-1 byte as itself, and the others, in order, from U+0100 on.
std::string in_byte_alphabet(std::string_view text) {
    std::array<unsigned, 256> code_points{};
    for (unsigned byte = 0, next = 0x100; byte < code_points.size(); ++byte) {
        const bool is_visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
        code_points[byte] = is_visible ? byte : next++;
    }
    std::string spelt;
    for (const unsigned char byte : text) {
        if (const unsigned point = code_points[byte]; point < 0x80) {
            spelt += static_cast<char>(point);
        } else {
            spelt += {static_cast<char>(0xC0 | point >> 6), static_cast<char>(0x80 | (point & 0x3F))};
        }
    }
    return spelt;
}

std::string in_sentence_pieces(std::string_view text) {
    constexpr std::string_view space = "▁";
    std::string spelt(space);
    for (const char& letter : text) {
        spelt += letter == ' ' ? space : std::string_view(&letter, 1);
    }
    return spelt;
}

} // namespace

Tokens tokenize_greedily(const engine::Metadata& model, std::string_view text) {
    const std::string kind = model.text("tokenizer.ggml.model").value_or("none");
    const engine::MetadataValue* vocabulary = model.find("tokenizer.ggml.tokens");
    if (vocabulary == nullptr || (kind != "gpt2" && kind != "llama")) {
        throw Error(ErrorKind::unsupported, fmt::format("the engine has no tokenizer '{}'", kind));
    }
    std::unordered_map<std::string_view, engine::Token> ids;
    std::size_t longest = 0;
    for (engine::Token id = 0; const std::string& piece : vocabulary->texts) {
        ids.emplace(piece, id++);
        longest = std::max(longest, piece.size());
    }

    Tokens tokens;
    const std::optional<std::int64_t> start = model.integer("tokenizer.ggml.bos_token_id");
    if (start && model.flag("tokenizer.ggml.add_bos_token").value_or(kind == "llama")) {
        tokens.push_back(static_cast<engine::Token>(*start));
    }
    const std::string spelt = kind == "gpt2" ? in_byte_alphabet(text) : in_sentence_pieces(text);
    for (std::string_view rest = spelt; !rest.empty();) {
        std::size_t length = std::min(longest, rest.size());
        while (length > 0 && !ids.contains(rest.substr(0, length))) {
            --length;
        }
        const std::string byte_token = fmt::format("<0x{:02X}>", static_cast<unsigned char>(rest.front()));
        if (const auto found = ids.find(length > 0 ? rest.substr(0, length) : byte_token);
            found != ids.end()) {
            tokens.push_back(found->second); // a byte that the vocabulary cannot spell is left out
        }
        rest.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return tokens;
}

} // namespace fuselab::bench
