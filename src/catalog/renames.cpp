#include "catalog/renames.h"

#include "catalog/cache.h"
#include "catalog/tables.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

PrivateScan scan_renames(const History &history, Oid live) {
    return {"renames", {{"live", F_OIDEQ, ObjectIdGetDatum(live)}, {"history", F_UUID_EQ, history.id_datum()}}};
}

bool is_known(const History &history, const char *name) {
    return find_name(history.column_names, name) >= 0 || find_name(history.ignored, name) >= 0;
}

// Most tables have none. Only DDL changes that, and all DDL ends what is cached.
bool has_renames(Oid live) {
    static std::array<Cached<bool>, 61> recent;
    return recent[live % recent.size()].get(
        [&] {
            PrivateScan scan("renames", {{"live", F_OIDEQ, ObjectIdGetDatum(live)}});
            const bool found = scan.next() != nullptr;
            scan.close();
            return found;
        },
        live);
}

} // namespace

Renames::Renames(const History &history, Oid live) : history_(history), live_(live), renames_(make_vector<Rename>()) {
    PrivateScan scan = scan_renames(history, live);
    while (const PrivateRow *row = scan.next())
        renames_.push({row->string("live_name"), row->string("name")});
    scan.close();
}

const char *Renames::recorded_name(const char *live_name) const {
    for (const Rename &rename : renames_)
        if (same_name(rename.live_name, live_name))
            return rename.name;
    return live_name;
}

const char *Renames::name_in_history(const char *live_name) const {
    const char *name = recorded_name(live_name);
    // Whoever excludes a column after its rename may well use its new name.
    if (name == live_name || find_name(history_.excluded, live_name) >= 0)
        return live_name;
    return is_known(history_, name) || is_taken(live_name) ? name : live_name;
}

bool Renames::is_taken(const char *name) const {
    return std::any_of(renames_.begin(), renames_.end(),
                       [&](const Rename &rename) { return same_name(rename.name, name); }) &&
           is_known(history_, name);
}

void Renames::set(const char *live_name, const char *name) {
    renames_.remove_if([&](const Rename &rename) { return same_name(rename.live_name, live_name); });
    if (!same_name(live_name, name))
        renames_.push({live_name, name});
}

Names Renames::save(Names live_names) {
    renames_.remove_if([&](const Rename &rename) { return find_name(live_names, rename.live_name) < 0; });
    Vector<const char *> displaced = make_vector<const char *>();
    for (const char *live_name : live_names) {
        if (live_name == nullptr || name_in_history(live_name) != live_name)
            continue;
        forget(live_name);
        if (is_taken(live_name) && find_name(history_.ignored, live_name) < 0) {
            set(live_name, unused_name(history_, live_names, live_name));
            displaced.push(live_name);
        }
    }

    PrivateScan scan = scan_renames(history_, live_);
    while (scan.next() != nullptr)
        scan.remove_current();
    scan.close();
    for (const Rename &rename : renames_) {
        PrivateRow row("renames");
        row.set("live", ObjectIdGetDatum(live_));
        row.set("history", history_.id_datum());
        row.set_text("live_name", rename.live_name);
        row.set_text("name", rename.name);
        row.insert();
    }
    CacheInvalidateRelcacheByRelid(live_);
    CommandCounterIncrement();
    return displaced;
}

Names names_in_history(const History &history, Oid live, TupleDesc layout) {
    return names_in_history(history, live, column_names_of(layout));
}

Names names_in_history(const History &history, Oid live, Names live_names) {
    if (!has_renames(live))
        return live_names;
    const Names names = make_array<const char *>(live_names.size());
    std::copy(live_names.begin(), live_names.end(), names.begin());
    const Renames renames(history, live);
    for (const char *&name : names) {
        if (name == nullptr)
            continue;
        // A new column may have the former name of an ignored one. It is ignored too, and must not seem its twin.
        const char *known_as = renames.name_in_history(name);
        name = known_as == name && renames.is_taken(name) ? nullptr : known_as;
    }
    return names;
}

const Column *column_fed_by(const History &history, Names names_in_history, int position) {
    const int column = find_name(history.column_names, names_in_history[position]);
    // A name that differs in case gives way to the exact one.
    if (column < 0 || find_name(names_in_history, history.column_names[column]) != position)
        return nullptr;
    return &history.columns[column];
}

Names present_column_names(Oid table) {
    Vector<const char *> names = make_vector<const char *>();
    while (HeapTuple row = SearchSysCache2(ATTNUM, ObjectIdGetDatum(table), Int16GetDatum(names.size() + 1))) {
        const auto *attribute = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row));
        names.push(attribute->attisdropped ? nullptr : pstrdup(NameStr(attribute->attname)));
        ReleaseSysCache(row);
    }
    return names;
}

const char *unused_name(const History &history, Names others, const char *name) {
    constexpr int kRoomForNumber = 6;
    const int kept = pg_mbcliplen(name, static_cast<int>(strlen(name)), NAMEDATALEN - 1 - kRoomForNumber);
    for (int number = 2;; number++)
        if (const char *numbered = psprintf("%.*s_%d", kept, name, number);
            !is_known(history, numbered) && find_name(others, numbered) < 0)
            return numbered;
}

} // namespace hevo
