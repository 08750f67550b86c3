// A graph as a list of copies and launches, which are submitted afresh for every run.
#pragma once

#include "engine/backends/backend.hpp"
#include "engine/backends/sycl/module.hpp"
#include "engine/base/error.hpp"

namespace fuselab::engine::oneapi {

std::unique_ptr<Program> make_program(Queues& queues, const Graph& graph, const Addresses& addresses);

/// Host memory that devices can copy to and from. Throws when there is no room.
Buffer host_buffer(Queues& queues, std::size_t bytes);

/// SYCL's exception as the project's own.
Error error_from(const std::exception& failure);

/// Calls into the module.
template <class Call>
auto checked(Call call) {
    try {
        return call();
    } catch (const Error&) {
        throw;
    } catch (const std::exception& failure) {
        throw error_from(failure);
    }
}

} // namespace fuselab::engine::oneapi
