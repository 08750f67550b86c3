// Small result files, written for these tests in the forms that llama-bench prints, and ways to change them.
#pragma once

#include "engine/base/strings.hpp"

#include <string>
#include <string_view>

namespace fuselab::bench::imported {

inline const std::string markdown_header = "| model | size | params | backend | ngl | fa | test | t/s |\n"
                                           "| ----- | ---: | -----: | ------- | --: | -: | ---: | --: |\n";

inline const std::string markdown =
    markdown_header + "| llama 1B Q8_0 | 1.00 GiB | 1.20 B | CUDA | 99 | 1 | pp512 | 2048.25 ± 20.50 |\n"
                      "| llama 1B Q8_0 | 1.00 GiB | 1.20 B | CUDA | 99 | 1 | tg128 | 64.50 ± 0.25 |\n";

inline const std::string csv =
    "build_commit,gpu_info,backends,model_type,model_size,model_n_params,n_gpu_layers,flash_attn,n_prompt,n_"
    "gen,"
    "avg_ns,avg_ts,stddev_ts\n"
    R"("0123456","A1, A2","CUDA","llama 1B Q8_0","1073741824","1200000000","99","1","512","0","250000000","2048.25","20.5")"
    "\n"
    R"("0123456","A1, A2","CUDA","llama 1B Q8_0","1073741824","1200000000","99","1","0","128","1984500000","64.5","0.25")"
    "\n";

inline const std::string json_start = R"({
  "build_commit": "0123456",
  "backends": "CUDA", "model_type": "llama 1B Q8_0", "model_size": 1073741824, "model_n_params": 1200000000,
  "n_gpu_layers": 99, "flash_attn": true,
)";

inline const std::string json = "[\n" + json_start +
                                R"(  "n_prompt": 512, "n_gen": 0, "avg_ts": 2048.25, "stddev_ts": 20.5
},
)" + json_start + R"(  "n_prompt": 0, "n_gen": 128, "avg_ts": 64.5, "stddev_ts": 0.25,
  "samples_ns": [ 1992217899, 1984496124, 1976833977 ]
}
]
)";

inline const std::string sql = R"(CREATE TABLE IF NOT EXISTS llama_bench (
  backends TEXT, model_filename TEXT, model_type TEXT, model_size INTEGER, model_n_params INTEGER,
  n_gpu_layers INTEGER, flash_attn INTEGER, n_prompt INTEGER, n_gen INTEGER, avg_ts REAL, stddev_ts REAL
);
INSERT INTO llama_bench (backends, model_filename, model_type, model_size, model_n_params, n_gpu_layers, flash_attn, n_prompt, n_gen, avg_ts, stddev_ts) VALUES ('CUDA', '/o'hara/m.gguf', 'llama 1B Q8_0', '1073741824', '1200000000', '99', '1', '512', '0', '2048.25', '20.5');
INSERT INTO llama_bench VALUES('CUDA','/o''hara/m.gguf','llama 1B Q8_0',1073741824,1200000000,99,1,0,128,64.5,0.25);
)";

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
    for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
        text.replace(at, from.size(), to);
    }
    return text;
}

} // namespace fuselab::bench::imported
