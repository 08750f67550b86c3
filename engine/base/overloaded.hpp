// Visits a variant with a lambda for each alternative, so that a forgotten one is a compile error.
#pragma once

namespace fuselab {

template <class... Cases>
struct Overloaded : Cases... {
    using Cases::operator()...;
};

template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

} // namespace fuselab
