#include "catalog/scope_index.h"

#include <tuple>

namespace hevo {

// All values hash alike in a type that has no hash function.
uint32 ScopeIndex::hash_of(int column, const Cell &cell) const {
    const Column &definition = history_.columns[column];
    FmgrInfo *function = &lookup_type_cache(definition.base_type, TYPECACHE_HASH_PROC_FINFO)->hash_proc_finfo;
    return cell.is_set() && OidIsValid(function->fn_oid)
               ? DatumGetUInt32(FunctionCall1Coll(function, definition.type.collation, cell.value))
               : 0;
}

void ScopeIndex::build() {
    for (const Marker &marker : markers_) {
        CHECK_FOR_INTERRUPTS();
        if (marker.scope == 0)
            continue;
        const Scope *scope = make<Scope>(history_, marker.scope);
        listings_.push({kNoColumn, 0, &marker, scope});
        for (const Scope::Entry &entry : scope->entries()) {
            for (const Datum value : entry.values)
                listings_.push({entry.index, hash_of(entry.index, Cell::of(value)), &marker, scope});
            if (entry.has_null)
                listings_.push({entry.index, hash_of(entry.index, {}), &marker, scope});
        }
    }
    std::sort(listings_.begin(), listings_.end(), [](const Listing &left, const Listing &right) {
        return std::tuple(left.column, left.hash, left.marker) < std::tuple(right.column, right.hash, right.marker);
    });
    keep_most_selective();
    for (const Listing &listing : listings_)
        if (columns_.empty() || columns_.back() != listing.column)
            columns_.push(listing.column);
}

// Of a scope's columns, the one that has the most different values among all scopes: the tenant, not its region.
void ScopeIndex::keep_most_selective() {
    const Span<int> distinct = make_array<int>(history_.columns.size());
    for (int i = 0; i < listings_.size(); i++)
        if (const Listing &listing = listings_[i]; listing.column != kNoColumn)
            distinct[listing.column] +=
                static_cast<int>(listings_[i - 1].column != listing.column || listings_[i - 1].hash != listing.hash);

    listings_.remove_if([&](const Listing &listing) {
        int best = kNoColumn;
        for (const Scope::Entry &entry : listing.scope->entries())
            if (!entry.is_range && (best == kNoColumn || distinct[entry.index] > distinct[best]))
                best = entry.index;
        return listing.column != best;
    });
}

const Marker *ScopeIndex::first_holding(const Cell *row, Time millisecond) {
    if (MemoryContext context = std::exchange(context_, nullptr))
        in_context(context, [&] { build(); });

    const Marker *first = nullptr;
    for (const int column : columns_) {
        const auto wanted = std::pair(column, column != kNoColumn ? hash_of(column, row[column]) : 0);
        const Listing *listing = std::partition_point(listings_.begin(), listings_.end(), [&](const Listing &one) {
            return std::pair(std::pair(one.column, one.hash), one.marker->time) < std::pair(wanted, millisecond);
        });
        for (; listing != listings_.end() && std::pair(listing->column, listing->hash) == wanted; listing++)
            if (listing->scope->holds(row)) {
                first = first != nullptr ? std::min(first, listing->marker) : listing->marker;
                break;
            }
    }
    return first;
}

} // namespace hevo
