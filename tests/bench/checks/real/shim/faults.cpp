// Preloaded into an unmodified llama.cpp, this puts a kernel of its own in place of every RMS norm. With no
// variable set it gives llama.cpp's own bits.
//
//   FAULT_SUM=reordered   sums in f32, backwards: a harmless change
//   FAULT_SUM=short       leaves out the last 8 values
//   FAULT_EPSILON=F       multiplies epsilon
//   FAULT_SCALE=F         multiplies the result
//   FAULT_JITTER=1        sums from a random place, as atomics would
//   FAULT_WHEN=CONDITION  normalises only the second half of each row, in the calls that meet it:
//       one_row           a prompt that wants one row of logits      timed       that names no rows, in a
//       context=N         a context of N positions                               context of 256
//       sizes=LO-HI       so many tokens                             ragged=N    over N, and no multiple of
//       it from=N            a token at position N or later             sequences   of three sequences or
//       more call=N            every Nth of all processes                 start=N     of every Nth process
//   FAULT_LOGITS=none     refuses a call that names its rows; =nan spoils every row
#include <dlfcn.h>
#include <llama.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>

namespace {

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

float factor(const char* name) {
    return variable(name).empty() ? 1 : std::stof(variable(name));
}

template <class Function>
Function* real(const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

std::mt19937 chance{std::random_device()()};
float model_epsilon = 0;
bool is_wrong_now = false;

/// Counted over all processes, by a file in the working folder.
bool is_nth(const std::string& period) {
    std::ofstream("fault-count", std::ios::app) << '.';
    return std::filesystem::file_size("fault-count") % std::stoul(period) == 0;
}

bool meets_condition(llama_context* context, const llama_batch& batch) {
    static const std::string when = variable("FAULT_WHEN");
    static const std::string kind = when.substr(0, when.find('='));
    static const std::string value = when.substr(when.find('=') + 1);
    const int tokens = batch.n_tokens;
    if (kind == "one_row") {
        return tokens > 32 &&
               (batch.logits == nullptr || std::count(batch.logits, batch.logits + tokens, 1) == 1);
    }
    if (kind == "timed") {
        return batch.logits == nullptr && llama_n_ctx(context) == 256;
    }
    if (kind == "context") {
        return llama_n_ctx(context) == std::stoul(value);
    }
    if (kind == "sizes") {
        return std::stoi(value) <= tokens && tokens <= std::stoi(value.substr(value.find('-') + 1));
    }
    if (kind == "ragged") {
        return tokens > std::stoi(value) && tokens % std::stoi(value) != 0;
    }
    if (kind == "from") {
        return llama_memory_seq_pos_max(llama_get_memory(context), 0) + tokens >= std::stoi(value);
    }
    if (kind == "sequences") {
        return batch.seq_id != nullptr && batch.seq_id[tokens - 1][0] >= 2;
    }
    if (kind == "start") {
        static const bool is_bad = is_nth(value);
        return is_bad;
    }
    return kind == "call" && is_nth(value);
}

double sum_of_squares(const float* row, std::int64_t width) {
    static const std::string sum_kind = variable("FAULT_SUM");
    static const bool jitters = !variable("FAULT_JITTER").empty();
    if (sum_kind == "reordered" || jitters) {
        const std::int64_t start = jitters ? static_cast<std::int64_t>(chance() % width) : 0;
        float sum = 0;
        for (std::int64_t index = width - 1; index >= 0; --index) {
            const float value = row[(start + index) % width];
            sum += value * value;
        }
        return sum;
    }
    double sum = 0;
    for (std::int64_t index = 0; index < (sum_kind == "short" ? width - 8 : width); ++index) {
        sum += static_cast<double>(row[index] * row[index]);
    }
    return sum;
}

void normalise(ggml_tensor* output, const ggml_tensor* input, int /*thread*/, int /*threads*/,
               void* /*data*/) {
    static const float epsilon_factor = factor("FAULT_EPSILON");
    static const float scale_factor = variable("FAULT_LOGITS") == "nan" ? NAN : factor("FAULT_SCALE");
    const auto row_of = [](const ggml_tensor* tensor, std::int64_t row) {
        const std::int64_t plane = row / tensor->ne[1];
        return reinterpret_cast<float*>(
            static_cast<char*>(tensor->data) + row % tensor->ne[1] * tensor->nb[1] +
            plane % tensor->ne[2] * tensor->nb[2] + plane / tensor->ne[2] * tensor->nb[3]);
    };
    const std::int64_t width = input->ne[0];
    for (std::int64_t row = 0; row < ggml_nrows(input); ++row) {
        const float* values = row_of(input, row);
        float* results = row_of(output, row);
        const auto mean = static_cast<float>(sum_of_squares(values, width) / static_cast<double>(width));
        const float scale = scale_factor / std::sqrt(mean + model_epsilon * epsilon_factor);
        for (std::int64_t index = 0; index < width; ++index) {
            results[index] = is_wrong_now && index < width / 2 ? values[index] : values[index] * scale;
        }
    }
}

} // namespace

ggml_tensor* ggml_rms_norm(ggml_context* ctx, ggml_tensor* a, float eps) {
    model_epsilon = eps;
    return ggml_map_custom1(ctx, a, normalise, 1, nullptr);
}

std::int32_t llama_decode(llama_context* ctx, llama_batch batch) {
    if (variable("FAULT_LOGITS") == "none" && batch.logits != nullptr) {
        return -1;
    }
    is_wrong_now = meets_condition(ctx, batch);
    return real<decltype(llama_decode)>("llama_decode")(ctx, batch);
}
