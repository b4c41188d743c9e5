#include "sources/loading/evolve.h"

#include "catalog/cache.h"
#include "catalog/rights.h"
#include "schema/evolution.h"
#include "sources/loading/lacking_columns.h"

namespace hevo {
namespace {

Names names_of(Span<const NewColumn> columns) {
    const Names names = make_array<const char *>(columns.size());
    std::transform(columns.begin(), columns.end(), names.begin(), [](const NewColumn &column) { return column.name; });
    return names;
}

// A load converts its values to the history's types, and so only ever adds columns.
Evolution evolution_for(const History &history, const Source &source, Span<const NewColumn> columns) {
    return {history, {source.name(), with_new_columns(history, columns)}};
}

Span<const NewColumn> allowed_new_columns(const History &history, const Source &source, Decoder &decoder) {
    const Span<const NewColumn> columns = decoder.new_columns(history);
    if (!columns.empty())
        evolution_for(history, source, columns).check();
    return columns;
}

} // namespace

Evolved open_and_evolve(Oid table, const Source &source, Decoder &decoder) {
    check_may_load(table);
    const History &history = open_history(table, RowExclusiveLock);
    check_no_row_security(table);
    Span<const NewColumn> columns = allowed_new_columns(history, source, decoder);
    if (columns.empty())
        return {history, {}};
    check_owns(table, psprintf("add the staged columns %s", quoted_list(names_of(columns))));

    // Two loads that each kept the weaker lock would deadlock. The one that waits may then find the columns there.
    unlock_history(history, RowExclusiveLock);
    const History &locked = open_history(table, AccessExclusiveLock);
    if (&locked != &history)
        columns = allowed_new_columns(locked, source, decoder);
    if (!columns.empty())
        evolution_for(locked, source, columns).run();
    return {open_history(table, RowExclusiveLock), names_of(columns)};
}

Evolved open_for_preview(Oid table, const Source &source, Decoder &decoder) {
    check_may_read(table);
    const History &history = open_history(table, AccessShareLock);
    check_no_row_security(table);
    const Span<const NewColumn> columns = allowed_new_columns(history, source, decoder);
    if (columns.empty())
        return {history, {}};
    Relation relation = table_open(table, NoLock);
    const History *widened = describe_history(relation, columns);
    table_close(relation, NoLock);
    return {*widened, names_of(columns)};
}

void report_columns(const History &history, const Source &source, Names added, Names missing) {
    if (!added.empty())
        ereport(NOTICE, errmsg_plural("added a column to history %s: %s", "added columns to history %s: %s",
                                      added.size(), history.name, quoted_list(added)));
    report_lacking_columns(history, source, added, missing);
}

} // namespace hevo
