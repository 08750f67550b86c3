// Level Zero's loader, opened at run time, and the forms that its queries take.
#pragma once

#include <zes_api.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench::sysman {

/// Null when the loader is older than the function. Throws when there is no loader, which is looked for in
/// $ZEL_LIBRARY_PATH, as Intel's runtimes do, or else on the library path.
void* find_function(const char* name);

/// The function of that name, with the type that the headers give it.
#define FUSELAB_LEVEL_ZERO(name)                                                                             \
    reinterpret_cast<decltype(&(name))>(::fuselab::bench::sysman::find_function(#name))

/// Calls a query that fills in `answer`, which brings the type tag that the API wants.
template <class Answer, class Handle>
std::optional<Answer> ask(ze_result_t (*query)(Handle, Answer*), Handle handle, Answer answer = {}) {
    return query != nullptr && query(handle, &answer) == ZE_RESULT_SUCCESS ? std::optional(answer)
                                                                           : std::nullopt;
}

/// Calls a query that ends in a count and a buffer. The list may grow between two calls, hence the spare
/// room.
template <class Item, class Query, class... Owner>
std::optional<std::vector<Item>> ask_list(Query query, Item blank, Owner... owner) {
    std::uint32_t count = 0;
    if (query == nullptr || query(owner..., &count, nullptr) != ZE_RESULT_SUCCESS) {
        return std::nullopt;
    }
    count += 16;
    std::vector<Item> items(count, blank);
    if (query(owner..., &count, items.data()) != ZE_RESULT_SUCCESS || count > items.size()) {
        return std::nullopt;
    }
    items.resize(count);
    return items;
}

/// The same for handles, where a failure means that there are none.
template <class Handle, class Query, class... Owner>
std::vector<Handle> handles(Query query, Owner... owner) {
    return ask_list(query, Handle{}, owner...).value_or(std::vector<Handle>{});
}

/// The devices of every GPU driver, as a program sees them.
std::vector<ze_device_handle_t> compute_devices();

/// "0000:03:00.0"
std::string pci_text(std::uint32_t domain, std::uint32_t bus, std::uint32_t device, std::uint32_t function);

} // namespace fuselab::bench::sysman
