// One line of a worker's, as the answer to each kind of request.
#include "bench/arms/drivers/worker_replies.hpp"
#include "engine/base/error.hpp"
#include "tests/fuzz/targets.hpp"

#include <cmath>

namespace fuselab::fuzz {

void read_reply(std::string_view bytes) {
    bytes = bench::without_progress(bytes);
    const auto seconds = bench::read_time_reply(bytes, "log");
    insist(!seconds || !*seconds || (std::isfinite((*seconds)->seconds) && (*seconds)->seconds > 0),
           "a time is above zero");
    const std::array replies = {seconds.has_value(),
                                bench::read_load_reply(bytes, "log").has_value(),
                                bench::read_tokens_reply(bytes, "log").has_value(),
                                bench::read_logits_reply(bytes, "log").has_value(),
                                bench::read_census_reply(bytes, "log").has_value(),
                                bench::read_inspection_reply(bytes, "log").has_value()};
    if (replies == decltype(replies){}) {
        throw Error(ErrorKind::bad_input, "the line is no reply");
    }
}

} // namespace fuselab::fuzz
