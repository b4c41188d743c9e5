#include "catalog/scope.h"

#include "catalog/soundness.h"

#include <tuple>

namespace hevo {
namespace {

Scope::Entry entry_for(const History &history, std::string_view name) {
    const int number = pg_strtoint32(c_string(name));
    const Column *column = std::find_if(history.columns.begin(), history.columns.end(), [&](const Column &one) {
        return one.number == number && one.role != Role::Untracked;
    });
    if (column == history.columns.end())
        refuse_damaged(history, "The scope of one of its snapshots names a column that it no longer tracks.");
    FmgrInfo *order = &lookup_type_cache(column->base_type, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo;
    if (!OidIsValid(order->fn_oid))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
                errmsg("a scope cannot use column \"%s\", whose type has no ordering", column->name),
                errhint("Give it a type that can be sorted, such as jsonb in place of json."));
    return {column, static_cast<int>(column - history.columns.begin()), order};
}

Cell cell_in(const Json &value, const Column &column) {
    return value.is_null() ? Cell{} : Cell::of(parsed(c_string(value.spelled()), column.base_type));
}

void read_list(const Json &list, Scope::Entry &entry) {
    const int count = list.is_array() ? list.size() : 1;
    const Span<Datum> values = make_array<Datum>(count);
    Datum *end = values.begin();
    for (int i = 0; i < count; i++)
        if (const Cell cell = cell_in(list.is_array() ? list.at(i) : list, *entry.column); cell.is_set())
            *end++ = cell.value;
        else
            entry.has_null = true;
    std::sort(values.begin(), end, [&](Datum left, Datum right) { return entry.compare(left, right) < 0; });
    end = std::unique(values.begin(), end, [&](Datum left, Datum right) { return entry.compare(left, right) == 0; });
    entry.values = values.part(0, static_cast<int>(end - values.begin()));
}

} // namespace

int Scope::Entry::compare(Datum left, Datum right) const {
    return DatumGetInt32(FunctionCall2Coll(order, column->type.collation, left, right));
}

bool Scope::Entry::holds(const Cell &cell) const {
    if (!cell.is_set())
        return has_null;
    if (is_range)
        return (!from.is_set() || compare(from.value, cell.value) <= 0) &&
               (!until.is_set() || compare(cell.value, until.value) < 0);
    return std::binary_search(values.begin(), values.end(), cell.value,
                              [&](Datum left, Datum right) { return compare(left, right) < 0; });
}

bool Scope::Entry::may_overlap(const Entry &other) const {
    const auto ends_before = [&](const Entry &left, const Entry &right) {
        return left.until.is_set() && right.from.is_set() && compare(left.until.value, right.from.value) <= 0;
    };
    if (is_range)
        return other.is_range ? !ends_before(*this, other) && !ends_before(other, *this) : other.may_overlap(*this);
    return (has_null && other.has_null) ||
           std::any_of(values.begin(), values.end(), [&](Datum value) { return other.holds(Cell::of(value)); });
}

bool Scope::Entry::equals(const Entry &other) const {
    const auto same_value = [&](Datum left, Datum right) { return compare(left, right) == 0; };
    const auto same_bound = [&](const Cell &left, const Cell &right) {
        return left.state == right.state && (!left.is_set() || same_value(left.value, right.value));
    };
    return index == other.index && is_range == other.is_range && has_null == other.has_null &&
           same_bound(from, other.from) && same_bound(until, other.until) &&
           std::equal(values.begin(), values.end(), other.values.begin(), other.values.end(), same_value);
}

Scope::Scope(const History &history, Datum stored) : stored_(stored) {
    const Json members = Json::of(stored);
    entries_ = make_array<Entry>(members.size());
    Entry *next = entries_.begin();
    members.each_member([&](std::string_view name, const Json &value) {
        Entry &entry = *next++ = entry_for(history, name);
        entry.is_range = value.is_object();
        if (entry.is_range) {
            entry.from = cell_in(value["from"], *entry.column);
            entry.until = cell_in(value["until"], *entry.column);
        } else {
            read_list(value, entry);
        }
    });
}

const Scope::Entry *Scope::first_unmet(const Cell *row) const {
    for (const Entry &entry : entries_)
        if (!entry.holds(row[entry.index]))
            return &entry;
    return nullptr;
}

bool Scope::may_overlap(const Scope &other) const {
    for (const Entry &entry : entries_)
        for (const Entry &others : other.entries_)
            if (entry.index == others.index && !entry.may_overlap(others))
                return false;
    const auto holds_nothing = [](const Entry &entry) { return !entry.may_overlap(entry); };
    return std::none_of(entries_.begin(), entries_.end(), holds_nothing) &&
           std::none_of(other.entries_.begin(), other.entries_.end(), holds_nothing);
}

bool Scope::equals(const Scope &other) const {
    return std::equal(entries_.begin(), entries_.end(), other.entries_.begin(), other.entries_.end(),
                      [](const Entry &left, const Entry &right) { return left.equals(right); });
}

const char *stored_name_of(int column_number) {
    return psprintf("%d", column_number);
}

Json stored_value_of(Datum value, Oid base_type) {
    const bool is_json_scalar = base_type == INT2OID || base_type == INT4OID || base_type == INT8OID ||
                                base_type == NUMERICOID || base_type == BOOLOID;
    return is_json_scalar ? Json::of(value_as_jsonb(value, base_type)) : Json::string(printed(value, base_type));
}

Json changed_entry(const Json &entry, Callback<std::optional<Json> &> change) {
    const auto changed = [&](const Json &value) {
        std::optional<Json> result = value;
        if (!value.is_null())
            change(result);
        return result;
    };
    if (entry.is_object()) {
        JsonObjectBuilder range;
        entry.each_member(
            [&](std::string_view bound, const Json &value) { range.add(bound, changed(value).value_or(Json())); });
        return Json::of(range.finish());
    }
    if (!entry.is_array())
        if (const std::optional<Json> value = changed(entry))
            return *value;
    JsonArrayBuilder list;
    for (int i = 0; i < entry.size(); i++)
        if (const std::optional<Json> value = changed(entry.at(i)))
            list.add(*value);
    return Json::of(list.finish());
}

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
