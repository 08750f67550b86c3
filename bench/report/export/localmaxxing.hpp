// One arm's speed as the JSON body that the LocalMaxxing leaderboard takes. Nothing here sends it.
#pragma once

#include "bench/core/run.hpp"

#include <nlohmann/json_fwd.hpp>

#include <functional>

namespace fuselab::bench {

struct Submission {
    std::string hugging_face_id;
    std::string quantization; // empty: as the model's file says, or its name where the file is not here
    Side side = Side::patch;
    std::optional<int> cell; // needed when several cells decode
    Properties fields;       // to add or replace: "hardware.vramGb"
    std::function<std::optional<std::string>(const std::string& model)> weight_type_in_file;
};

/// What the run does not know is left out. Throws bad input for a cell that failed or was not timed, and for
/// a patch whose output is wrong.
nlohmann::ordered_json localmaxxing_payload(const Run& run, const Submission& submission);

} // namespace fuselab::bench
