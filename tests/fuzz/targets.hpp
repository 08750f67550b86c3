// The entry points of fuzzing: one for each reader of bytes that somebody else wrote.
#pragma once

#include <array>
#include <stdexcept>
#include <string_view>

namespace fuselab::fuzz {

// Each takes its bytes as far as the product does. It throws Error to refuse them; any other exception is a
// finding.
void read_frames(std::string_view bytes);
void read_gguf(std::string_view bytes);
void read_import(std::string_view bytes);
void read_launches(std::string_view bytes);
void read_patch(std::string_view bytes);
void read_profile(std::string_view bytes);
void read_reply(std::string_view bytes);
void read_trace(std::string_view bytes);

struct Target {
    std::string_view name; // also of its folder in seeds/
    void (*read)(std::string_view bytes);

    /// False when the bytes are refused. A refusal that blames fuselab itself is thrown on.
    [[nodiscard]] bool accepts(std::string_view bytes) const;
};

inline constexpr std::array<Target, 8> targets = {{{"frames", read_frames},
                                                   {"gguf", read_gguf},
                                                   {"import", read_import},
                                                   {"launches", read_launches},
                                                   {"patch", read_patch},
                                                   {"profile", read_profile},
                                                   {"reply", read_reply},
                                                   {"trace", read_trace}}};

/// Throws std::logic_error, which is a finding, unless the claim holds.
void insist(bool holds, const char* claim);

} // namespace fuselab::fuzz
