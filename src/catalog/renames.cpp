#include "catalog/renames.h"

#include "catalog/cache.h"
#include "catalog/tables.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

PrivateScan scan_renames(const History &history, Oid live, Snapshot snapshot = nullptr) {
    return {"renames",
            {{"live", F_OIDEQ, ObjectIdGetDatum(live)}, {"history", F_UUID_EQ, history.id_datum()}},
            nullptr,
            snapshot};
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

Names recorded_names(const History &history, Oid live, Names live_names, Snapshot snapshot) {
    const Names names = make_array<const char *>(live_names.size());
    std::copy(live_names.begin(), live_names.end(), names.begin());
    PrivateScan scan = scan_renames(history, live, snapshot);
    while (const PrivateRow *row = scan.next()) {
        const char *live_name = row->string("live_name");
        if (const int position = find_name(live_names, live_name);
            position >= 0 && same_name(live_names[position], live_name))
            names[position] = row->string("name");
    }
    scan.close();
    return names;
}

Names names_in_history(const History &history, Oid live, TupleDesc layout) {
    return names_in_history(history, live, column_names_of(layout));
}

Names names_in_history(const History &history, Oid live, Names live_names) {
    if (!has_renames(live))
        return live_names;
    const Names names = recorded_names(history, live, live_names, nullptr);
    Vector<const char *> taken = make_vector<const char *>();
    for (int i = 0; i < names.size(); i++)
        if (names[i] != live_names[i] && is_known(history, names[i]))
            taken.push(names[i]);
    const auto is_taken = [&](const char *name) {
        return std::any_of(taken.begin(), taken.end(), [&](const char *other) { return same_name(other, name); });
    };

    for (int i = 0; i < names.size(); i++) {
        const char *own = live_names[i];
        // Whoever excludes a column after its rename may well use its new name.
        if (own == nullptr ||
            (names[i] != own && find_name(history.excluded, own) < 0 && (is_known(history, names[i]) || is_taken(own))))
            continue;
        // A new column may have the former name of an ignored one. It is ignored too, and must not seem its twin.
        names[i] = is_taken(own) ? nullptr : own;
    }
    return names;
}

void store_renames(const History &history, Oid live, Names live_names, Names names) {
    PrivateScan scan = scan_renames(history, live);
    scan.remove_all();
    for (int i = 0; i < names.size(); i++) {
        if (live_names[i] == nullptr || names[i] == nullptr || same_name(live_names[i], names[i]))
            continue;
        PrivateRow row("renames");
        row.set("live", ObjectIdGetDatum(live));
        row.set("history", history.id_datum());
        row.set_text("live_name", live_names[i]);
        row.set_text("name", names[i]);
        row.insert();
    }
    CacheInvalidateRelcacheByRelid(live);
    CommandCounterIncrement();
}

int position_fed_by(Names columns, Names names, int position) {
    const int column = names[position] != nullptr ? find_name(columns, names[position]) : -1;
    // A name that differs in case gives way to the exact one.
    return column >= 0 && find_name(names, columns[column]) == position ? column : -1;
}

} // namespace hevo
