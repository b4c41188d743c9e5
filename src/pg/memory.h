// Memory contexts as arenas, and objects that live in them.
#pragma once

#include "pg/server.h"

#include "core/span.h"

namespace hevo {

class ContextArena final : public Arena {
public:
    explicit ContextArena(MemoryContext context = CurrentMemoryContext) : context_(context) {}

    void *allocate(std::size_t bytes) override { return MemoryContextAllocHuge(context_, bytes); }

private:
    MemoryContext context_;
};

// `name` must be a literal, as the context keeps the pointer.
inline MemoryContext new_context(const char *name, MemoryContext parent = CurrentMemoryContext) {
    return AllocSetContextCreateInternal(parent, name, ALLOCSET_DEFAULT_SIZES);
}

template <typename T, typename... Arguments> T *make(Arguments &&...arguments) {
    static_assert(std::is_trivially_destructible_v<T>, "an error would skip the destructor");
    return new (palloc(sizeof(T))) T(std::forward<Arguments>(arguments)...);
}

template <typename T, typename... Arguments> Span<T> make_array(int count, const Arguments &...arguments) {
    static_assert(std::is_trivially_destructible_v<T>, "an error would skip the destructor");
    T *first = static_cast<T *>(palloc(sizeof(T) * count)); // NOLINT(bugprone-sizeof-expression)
    for (int i = 0; i < count; i++)
        new (first + i) T(arguments...);
    return {first, count};
}

// A vector that grows in the present context.
template <typename T> Vector<T> make_vector() {
    return Vector<T>(*make<ContextArena>());
}

// Asks for as much memory as a usual row takes, ahead of its use. GCC would drop a call that does nothing else.
pg_attribute_always_inline void prefetch_row(const void *row) {
    constexpr int kCacheLine = 64;
    for (int offset = 0; offset < 4 * kCacheLine; offset += kCacheLine)
        __builtin_prefetch(static_cast<const char *>(row) + offset);
}

// On an error the context stays switched, and whoever catches it switches back.
template <typename Work> auto in_context(MemoryContext context, Work work) {
    MemoryContext outer = MemoryContextSwitchTo(context);
    if constexpr (std::is_void_v<decltype(work())>) {
        work();
        MemoryContextSwitchTo(outer);
    } else {
        auto result = work();
        MemoryContextSwitchTo(outer);
        return result;
    }
}

} // namespace hevo
