#include "read/past_table.h"

#include "catalog/cache.h"
#include "catalog/trackings.h"
#include "schema/live_columns.h"

extern "C" {
#include "catalog/partition.h"
}

namespace hevo {
namespace {

using Kind = PastColumn::Kind;

PastColumn own_column(const History &history, const char *name, AttrNumber attribute) {
    const auto *column = std::find_if(history.columns.begin(), history.columns.end(),
                                      [&](const Column &other) { return same_name(other.name, name); });
    if (column != history.columns.end()) {
        const int index = static_cast<int>(column - history.columns.begin());
        const Kind kind = index == history.id_column        ? Kind::Id
                          : history.is_audit_column(index)  ? Kind::Metadata
                          : column->role == Role::Untracked ? Kind::Untracked
                                                            : Kind::Stored;
        return {kind, attribute, column};
    }
    const auto &kept = history.kept.attributes;
    if (is_reserved(name) || std::count(kept.begin(), kept.end(), get_attnum(history.table, name)) > 0)
        return {Kind::Metadata, attribute};
    if (find_name(history.excluded, name) >= 0)
        return {Kind::Excluded};
    return {Kind::Stored, attribute}; // the table's own, such as a surrogate key
}

PastColumn tracked_column(const LiveColumn &live) {
    switch (live.state) {
    case LiveColumn::State::Recorded:
        return {Kind::Stored, live.column->history_attribute, live.column};
    case LiveColumn::State::Untracked:
        return {Kind::Untracked, live.column->history_attribute, live.column};
    case LiveColumn::State::NotYetRecorded:
        return {Kind::Absent};
    default:
        return {Kind::Excluded};
    }
}

// A partition may have its columns in another order than its root.
template <typename Describe> Span<PastColumn> describe_columns(Oid relation, Describe describe) {
    Relation table = relation_open(relation, AccessShareLock);
    const Names names = column_names_of(RelationGetDescr(table));
    const Span<PastColumn> columns = make_array<PastColumn>(names.size());
    for (int i = 0; i < names.size(); i++)
        if (names[i] != nullptr)
            columns[i] = describe(names[i], static_cast<AttrNumber>(i + 1));
    relation_close(table, NoLock);
    return columns;
}

PastTable past_of_tracked(Oid relation, Oid tracked, const History &history) {
    if (trackings_into(history.table).size() > 1)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot tell the past of table %s from that of others", qualified_name(relation)),
                errdetail("History %s tracks several tables.", history.name),
                errhint("Read the history itself, or give each table a history of its own."));
    const Span<const LiveColumn> live = live_columns(history, tracked);
    return {relation, &history, history.table, tracked,
            describe_columns(relation, [&](const char *name, AttrNumber /*attribute*/) {
                return tracked_column(live[get_attnum(tracked, name) - 1]);
            })};
}

} // namespace

Oid partition_root(Oid table) {
    const List *ancestors = get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;
    return ancestors != NIL ? llast_oid(ancestors) : table;
}

std::optional<PastTable> past_of(Oid relation) {
    return past_of(relation, [](Oid /*history*/, bool &is_suitable) { is_suitable = true; });
}

std::optional<PastTable> past_of(Oid relation, Callback<Oid, bool &> judge) {
    if (const Oid root = partition_root(relation); find_history_id(root)) {
        const History &history = open_history(root, AccessShareLock);
        return PastTable{relation, &history, relation, InvalidOid,
                         describe_columns(relation, [&](const char *name, AttrNumber attribute) {
                             return own_column(history, name, attribute);
                         })};
    }
    const Span<const Tracking> trackings = trackings_over(relation);
    if (trackings.empty())
        return {};
    const Tracking *suitable = std::find_if(trackings.begin(), trackings.end(), [&](const Tracking &tracking) {
        bool is_suitable = true;
        if (trackings.size() > 1)
            judge(tracking.history, is_suitable);
        return is_suitable;
    });
    const Tracking &chosen = suitable != trackings.end() ? *suitable : trackings[0];
    return past_of_tracked(relation, chosen.live, open_history(chosen.history, AccessShareLock));
}

void check_has_past(const PastTable &table, AttrNumber attribute) {
    const Kind kind = table.columns[attribute - 1].kind;
    if (kind != Kind::Metadata && kind != Kind::Untracked && kind != Kind::Excluded)
        return;
    const char *name = get_attname(table.relation, attribute, false);
    if (kind == Kind::Metadata)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot use metadata column \"%s\" of history %s in a query of one instant", name,
                       qualified_name(table.relation)),
                errdetail("Such a query sees only the versions that were in force, as if the table had no past."),
                errhint("Leave out the conditions on versions, and name the columns in place of the whole row."));
    ereport(
        ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
        errmsg("column \"%s\" of %s has no past", name, qualified_name(table.relation)),
        errdetail("It is %s in history %s.", kind == Kind::Untracked ? "untracked" : "excluded", table.history->name),
        errhint("Name the other columns only."));
}

} // namespace hevo
