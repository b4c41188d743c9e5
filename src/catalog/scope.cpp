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

// Printing and parsing leave kilobytes behind, and a scope may list a great many values.
Cell cell_in(const Json &value, const Column &column, MemoryContext scratch) {
    CHECK_FOR_INTERRUPTS();
    if (value.is_null())
        return {};
    MemoryContextReset(scratch);
    const Datum datum = in_context(scratch, [&] { return parsed(c_string(value.spelled()), column.base_type); });
    return Cell::of(datumCopy(datum, column.by_value, column.length));
}

void read_list(const Json &list, Scope::Entry &entry, MemoryContext scratch) {
    const int count = list.is_array() ? list.size() : 1;
    const Span<Datum> values = make_array<Datum>(count);
    Datum *end = values.begin();
    for (int i = 0; i < count; i++)
        if (const Cell cell = cell_in(list.is_array() ? list.at(i) : list, *entry.column, scratch); cell.is_set())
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
    MemoryContext scratch = new_context("hevo scope value");
    members.each_member([&](std::string_view name, const Json &value) {
        Entry &entry = *next++ = entry_for(history, name);
        entry.is_range = value.is_object();
        if (entry.is_range) {
            entry.from = cell_in(value["from"], *entry.column, scratch);
            entry.until = cell_in(value["until"], *entry.column, scratch);
        } else {
            read_list(value, entry, scratch);
        }
    });
    MemoryContextDelete(scratch);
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
    MemoryContext scratch = new_context("hevo scope value");
    const auto changed = [&](const Json &value) -> std::optional<Json> {
        if (value.is_null())
            return value;
        MemoryContextReset(scratch);
        const Datum result = in_context(scratch, [&] {
            std::optional<Json> given = value;
            change(given);
            return given ? given->jsonb() : 0;
        });
        return result != 0 ? std::optional(Json::of(datumCopy(result, false, -1))) : std::nullopt;
    };
    Json result;
    if (entry.is_object())
        result = map_members(entry, [&](std::string_view /*bound*/, const Json &value) {
            return std::optional(changed(value).value_or(Json()));
        });
    else if (entry.is_array())
        result = map_elements(entry, changed);
    else
        result = changed(entry).value_or(Json::parse("[]"));
    MemoryContextDelete(scratch);
    return result;
}

// All values hash alike in a type that has no hash function.
uint32 ScopeIndex::hash_of(int column, const Cell &cell) const {
    const Column &definition = history_.columns[column];
    FmgrInfo *function = &lookup_type_cache(definition.base_type, TYPECACHE_HASH_PROC_FINFO)->hash_proc_finfo;
    return cell.is_set() && OidIsValid(function->fn_oid)
               ? DatumGetUInt32(FunctionCall1Coll(function, definition.type.collation, cell.value))
               : 0;
}

ScopeIndex::ScopeIndex(const History &history, Span<const Marker> markers, ScopeIndex *others)
    : history_(history), others_(others) {
    for (const Marker &marker : markers)
        add(marker);
}

void ScopeIndex::add(const Marker &marker) {
    if (marker.scope != 0)
        members_.push({&marker, nullptr});
}

void ScopeIndex::each_hash(const Scope::Entry &entry, Callback<uint32> visit) const {
    for (const Datum value : entry.values)
        visit(hash_of(entry.index, Cell::of(value)));
    if (entry.has_null)
        visit(hash_of(entry.index, {}));
}

void ScopeIndex::list_under(int member, const Scope::Entry &entry) {
    each_hash(entry, [&](uint32 hash) { listings_.push({entry.index, hash, members_[member].marker->time, member}); });
}

// That is the one with the most different values among all scopes: the tenant, not its region.
void ScopeIndex::list_under_best_column(int member) {
    const Scope::Entry *best = nullptr;
    for (const Scope::Entry &entry : members_[member].scope->entries())
        if ((entry.has_null || !entry.values.empty()) &&
            (best == nullptr || distinct_values_[entry.index] > distinct_values_[best->index]))
            best = &entry;
    if (best != nullptr)
        list_under(member, *best);
    else
        listings_.push({kNoColumn, 0, members_[member].marker->time, member});
    const int column = listings_.back().column;
    if (std::find(columns_.begin(), columns_.end(), column) == columns_.end())
        columns_.push(column);
}

// Leaves no member listed.
void ScopeIndex::count_distinct_values() {
    listings_.shrink(0);
    for (int member = 0; member < members_.size(); member++)
        for (const Scope::Entry &entry : members_[member].scope->entries())
            list_under(member, entry);
    std::sort(listings_.begin(), listings_.end());
    distinct_values_ = make_array<int>(history_.columns.size());
    for (int i = 0; i < listings_.size(); i++)
        if (i == 0 || listings_[i - 1].column != listings_[i].column || listings_[i - 1].hash != listings_[i].hash)
            distinct_values_[listings_[i].column]++;
    counted_for_ = members_.size();
    listings_.shrink(0);
    columns_.shrink(0);
    listed_count_ = 0;
}

void ScopeIndex::list_new_members() {
    if (listed_count_ == members_.size())
        return;
    in_context(context_, [&] {
        // Only this step can be interrupted or fail, and it can be done again.
        for (Member &member : members_.part(listed_count_, members_.size()))
            member.scope = make<Scope>(history_, member.marker->scope);
        if (members_.size() >= 2 * counted_for_)
            count_distinct_values();
        const int in_order = listings_.size();
        while (listed_count_ < members_.size())
            list_under_best_column(listed_count_++);
        std::sort(listings_.begin() + in_order, listings_.end());
        std::inplace_merge(listings_.begin(), listings_.begin() + in_order, listings_.end());
    });
}

Span<const ScopeIndex::Listing> ScopeIndex::listings_from(int column, uint32 hash, Time at) const {
    const Listing *first = std::lower_bound(listings_.begin(), listings_.end(), Listing{column, hash, at, 0});
    const Listing *last = std::upper_bound<const Listing *>(first, listings_.end(), Listing{column, hash, kNever, 0});
    return {first, static_cast<int>(last - first)};
}

const Marker *ScopeIndex::first_holding(const Cell *row, Time millisecond) {
    list_new_members();
    const Listing *first = nullptr;
    for (const int column : columns_)
        for (const Listing &listing :
             listings_from(column, column != kNoColumn ? hash_of(column, row[column]) : 0, millisecond))
            if (members_[listing.member].scope->holds(row)) {
                if (first == nullptr || std::tie(listing.at, listing.member) < std::tie(first->at, first->member))
                    first = &listing;
                break;
            }
    const Marker *other = others_ != nullptr ? others_->first_holding(row, millisecond) : nullptr;
    return first == nullptr || (other != nullptr && other->time <= first->at) ? other : members_[first->member].marker;
}

void ScopeIndex::visit_near(const Scope *scope, Time at, Callback<const Marker &, const Scope &> visit) {
    list_new_members();
    Vector<int> near = make_vector<int>();
    const Span<const Scope::Entry> entries = scope != nullptr ? scope->entries() : Span<const Scope::Entry>();
    for (const int column : columns_) {
        const Scope::Entry *entry = std::find_if(entries.begin(), entries.end(), [&](const Scope::Entry &one) {
            return one.index == column && !one.is_range;
        });
        if (entry != entries.end()) {
            each_hash(*entry, [&](uint32 hash) {
                const Span<const Listing> later = listings_from(column, hash, at);
                for (const Listing *listing = later.begin(); listing != later.end() && listing->at == at; listing++)
                    near.push(listing->member);
            });
            continue;
        }
        const Listing *listing = std::lower_bound(listings_.begin(), listings_.end(), Listing{column, 0, kDawn, 0});
        for (; listing != listings_.end() && listing->column == column; listing++)
            if (listing->at == at)
                near.push(listing->member);
    }
    std::sort(near.begin(), near.end());
    near.shrink(static_cast<int>(std::unique(near.begin(), near.end()) - near.begin()));
    for (const int member : near)
        visit(*members_[member].marker, *members_[member].scope);
}

} // namespace hevo
