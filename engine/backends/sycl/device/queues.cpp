// The SYCL module: devices, memory and queues. It is the only file that the SYCL compiler is run on, since
// each one costs a parse of SYCL's headers for the host and another for the device.
#include "engine/backends/sycl/device/attention.hpp"
#include "engine/backends/sycl/device/choices.hpp"
#include "engine/backends/sycl/device/products.hpp"
#include "engine/backends/sycl/device/recurrences.hpp"
#include "engine/backends/sycl/device/rows.hpp"
#include "engine/backends/sycl/module.hpp"

#include <algorithm>

namespace fuselab::engine::oneapi {
namespace {

bool can_run_kernels(const sycl::device& device) {
    return device.has(sycl::aspect::usm_device_allocations) && device.has(sycl::aspect::fp16) &&
           std::ranges::count(device.get_info<sycl::info::device::sub_group_sizes>(), lanes) > 0;
}

int preference(const sycl::device& device) {
    return device.is_gpu()
               ? 1 + static_cast<int>(device.get_backend() == sycl::backend::ext_oneapi_level_zero)
               : 0;
}

/// A card shows once under Level Zero and again under OpenCL, so only the best platform's devices are taken.
std::vector<sycl::device> usable_devices() {
    std::vector<sycl::device> devices = sycl::device::get_devices();
    std::erase_if(devices, std::not_fn(can_run_kernels));
    if (!devices.empty()) {
        const sycl::device best = std::ranges::max(devices, {}, preference);
        std::erase_if(devices, [&](const sycl::device& device) {
            return device.get_platform() != best.get_platform() || device.is_gpu() != best.is_gpu();
        });
        // As llama.cpp numbers them: the first stays, and the others go from large to small.
        std::ranges::stable_sort(devices.begin() + 1, devices.end(), std::greater{},
                                 [](const sycl::device& device) {
                                     return device.get_info<sycl::info::device::max_compute_units>();
                                 });
    }
    return devices;
}

sycl::context context_for(const std::vector<int>& ordinals) {
    const std::vector<sycl::device> all = usable_devices();
    std::vector<sycl::device> used;
    for (int ordinal = 0; ordinal < std::ssize(all); ++ordinal) {
        if (std::ranges::count(ordinals, ordinal) > 0) {
            used.push_back(all[ordinal]);
        }
    }
    // SYCL keeps compiled kernels by context, and a queue's default one outlives a back end.
    const sycl::context usual = sycl::queue(used.front()).get_context();
    return usual.get_devices().size() == used.size() ? usual : sycl::context(used);
}

void rethrow_first(const sycl::exception_list& failures) {
    if (failures.size() > 0) {
        std::rethrow_exception(*failures.begin());
    }
}

class SyclQueues : public Queues {
public:
    explicit SyclQueues(const std::vector<int>& ordinals)
        : context_(context_for(ordinals)), latest_copies_(ordinals.size()) {
        const std::vector<sycl::device> all = usable_devices();
        for (const int ordinal : ordinals) {
            queues_.emplace_back(context_, all.at(ordinal), rethrow_first, sycl::property::queue::in_order());
        }
    }

    [[nodiscard]] DeviceFacts facts(int index) const override {
        const sycl::device device = queues_.at(index).get_device();
        DeviceFacts facts{.name = device.get_info<sycl::info::device::name>(),
                          .is_gpu = device.is_gpu(),
                          .largest_allocation_bytes =
                              device.get_info<sycl::info::device::max_mem_alloc_size>()};
        facts.name.erase(facts.name.find_last_not_of(' ') + 1);
        if (device.has(sycl::aspect::ext_intel_free_memory)) {
            facts.free_bytes = device.get_info<sycl::ext::intel::info::device::free_memory>();
        }
        return facts;
    }

    std::byte* allocate(int device, std::size_t bytes, std::size_t alignment) override {
        void* memory = sycl::aligned_alloc_device(alignment, bytes, queues_[device]);
        if (memory != nullptr) {
            queues_[device].memset(memory, 0, bytes).wait_and_throw();
        }
        return static_cast<std::byte*>(memory);
    }

    std::byte* allocate_host(std::size_t bytes) override {
        return static_cast<std::byte*>(sycl::malloc_host(bytes, context_));
    }

    /// After a failed run, work that uses the memory may still be queued.
    void release(std::byte* memory) noexcept override {
        try {
            wait();
            sycl::free(memory, context_);
        } catch (const sycl::exception&) { // NOLINT(bugprone-empty-catch)
            // The device is lost, and its memory with it.
        }
    }

    void copy(int device, std::byte* destination, const std::byte* source, std::size_t bytes) override {
        latest_copies_[device] = queues_[device].memcpy(destination, source, bytes);
    }

    void copy_after(int after, int device, std::byte* destination, const std::byte* source,
                    std::size_t bytes) override {
        latest_copies_[device] = queues_[device].memcpy(destination, source, bytes, latest_copies_[after]);
    }

    void launch(int device, const Kernel& kernel) override {
        std::visit([&](const auto& arguments) { submit(queues_[device], arguments); }, kernel);
    }

    void wait() override {
        for (sycl::queue& queue : queues_) {
            queue.wait_and_throw();
        }
    }

private:
    sycl::context context_;
    std::vector<sycl::queue> queues_;
    std::vector<sycl::event> latest_copies_;
};

} // namespace

extern "C" [[gnu::visibility("default")]] const Module fuselab_sycl_module = {
    .device_count = [] { return static_cast<int>(usable_devices().size()); },
    .has_gpu = [] { return std::ranges::any_of(usable_devices(), &sycl::device::is_gpu); },
    .open = [](const std::vector<int>& ordinals) -> std::unique_ptr<Queues> {
        return std::make_unique<SyclQueues>(ordinals);
    }};

} // namespace fuselab::engine::oneapi
