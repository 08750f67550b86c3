// What the user says about the arms, and the flags that say it.
#pragma once

#include "bench/arms/build/options.hpp"
#include "bench/config/option.hpp"
#include "bench/core/arm_text.hpp"
#include "bench/core/properties.hpp"
#include "bench/core/side.hpp"

#include <string>
#include <vector>

namespace fuselab::bench {

/// read_arm(), with a hint for a folder that was given without its kind.
ArmText parse_arm(const std::string& text);

/// The words of a user's own command. One that needs a shell, for a pipe or a variable, is given to sh.
std::vector<std::string> command_words(const std::string& line);

/// What is added to an arm, whatever its kind.
struct Additions {
    EnvironmentChanges environment;
    std::vector<std::string> arguments;

    bool operator==(const Additions&) const = default;
};

struct ArmRequest {
    std::vector<std::string> bases; // one for all patches, or one for each
    std::vector<std::string> patches;
    Additions shared;
    Both<Additions> own;
    builder::BuildOptions build;
};

Options arm_options(ArmRequest& request);

/// The request with a base and a patch where they follow from the rest. Only a patch that is built from
/// source is left with no base: the builder finds its merge-base.
ArmRequest with_default_arms(ArmRequest request);

} // namespace fuselab::bench
