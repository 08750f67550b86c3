"""Names of the standard library and of fmt, by the header that declares them. Names not listed go unchecked.

Which other headers happen to bring a name changes from one release of these libraries to the next.
"""

import re

PATTERNS = {
    "algorithm": r"std::(ranges::(?!distance)\w+|min|max|clamp|(any|all|none)_of|(find|count|copy)(_if|_n)?|fill(_n)?"
    r"|transform|reverse|sort|unique)\b",
    "array": r"std::(array|to_array)\b",
    "atomic": r"std::atomic\b",
    "bit": r"std::(bit_cast|bit_floor|endian)\b",
    "cctype": r"std::(is(alnum|alpha|digit|upper|space)|to(lower|upper))\b",
    "charconv": r"std::(from|to)_chars\b",
    "chrono": r"std::chrono",
    "cmath": r"std::(sqrt|exp(m1)?|log(10|1p)?|pow|is(finite|nan|inf)|l{0,2}round|floor|ceil|sin|cos|tanh|nanf?|lerp)\b",
    "cstdint": r"std::u?int(\d+|max|ptr)_t\b",
    "cstdio": r"std::(f?printf|snprintf|f?puts|fflush|fopen|fwrite|perror|FILE)\b",
    "cstdlib": r"std::(getenv|strto(d|f|u?ll?)|free|calloc|exit|atexit|abort|_Exit)\b",
    "cstring": r"std::(mem(cpy|set|cmp)|str(chr|len))\b",
    "ctime": r"std::(time|time_t|tm|strftime)\b",
    "filesystem": r"std::filesystem\b",
    "fstream": r"std::[io]fstream\b",
    "functional": r"std::(function|bind_front|mem_fn|not_fn|identity|plus|multiplies)\b",
    "future": r"std::(future|async)\b",
    "limits": r"std::numeric_limits\b",
    "map": r"std::(multi)?map\b",
    "memory": r"std::((unique|shared)_ptr|make_(unique|shared))\b",
    "mutex": r"std::(mutex|scoped_lock)\b",
    "numbers": r"std::numbers\b",
    "numeric": r"std::(accumulate|iota|inner_product|exclusive_scan|midpoint|lcm)\b",
    "optional": r"std::(optional|nullopt)\b",
    "random": r"std::(mt19937|minstd_rand|random_device|\w+_distribution)",
    "ranges": r"std::views::",
    "set": r"std::(multi)?set\b",
    "span": r"std::span\b",
    "sstream": r"std::[io]stringstream\b",
    "stdexcept": r"std::(runtime_error|logic_error|out_of_range)\b",
    "thread": r"std::(j?thread|this_thread)\b",
    "unordered_map": r"std::unordered_map\b",
    "utility": r"std::exchange\b",
    "variant": r"std::(variant|visit|get_if|holds_alternative)\b",
    "vector": r"std::vector\b",
    "fmt/ranges.h": r"fmt::join\b",
}


def headers_needed_by(source):
    return {header for header, pattern in PATTERNS.items() if re.search(pattern, source)}
