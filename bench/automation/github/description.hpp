// What a pull request's text may say to fuselab. It is a stranger's, so it is read as data and adds only
// expectations.
#pragma once

#include "bench/trace/expectation.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench::github {

/// The lines of markdown outside code blocks and HTML comments, without the spaces around them.
std::vector<std::string> spoken_lines(std::string_view markdown);

struct Claims {
    std::vector<Expectation> expectations;
    std::vector<std::string> problems; // a sentence for each line that was not taken
};

/// Reads lines such as "fuselab-expect: fires add_rms_norm_f32", in a list or in backticks too.
Claims read_claims(std::string_view description);

} // namespace fuselab::bench::github
