// Where the time of one of the engine's steps goes, for people and as JSON.
#pragma once

#include "bench/report/json_values.hpp"
#include "engine/explain/step_time.hpp"

namespace fuselab::bench {

Answer step_time_answer(const engine::StepTime& step);

} // namespace fuselab::bench
