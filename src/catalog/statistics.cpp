#include "catalog/statistics.h"

extern "C" {
#include "catalog/pg_statistic.h"
#include "commands/defrem.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// Empties the slots that list values: the most common ones, and histograms.
void drop_value_lists(Relation catalog, HeapTuple row) {
    std::array<Datum, Natts_pg_statistic> values{};
    std::array<bool, Natts_pg_statistic> nulls{};
    std::array<bool, Natts_pg_statistic> replaced{};
    for (int slot = 0; slot < STATISTIC_NUM_SLOTS; slot++) {
        if (heap_attisnull(row, Anum_pg_statistic_stavalues1 + slot, RelationGetDescr(catalog)))
            continue;
        replaced[Anum_pg_statistic_stakind1 - 1 + slot] = true;
        for (const int list : {Anum_pg_statistic_stanumbers1, Anum_pg_statistic_stavalues1})
            replaced[list - 1 + slot] = nulls[list - 1 + slot] = true;
    }
    if (std::find(replaced.begin(), replaced.end(), true) != replaced.end())
        CatalogTupleUpdate(
            catalog, &row->t_self,
            heap_modify_tuple(row, RelationGetDescr(catalog), values.data(), nulls.data(), replaced.data()));
}

void forget_values_of_table(Oid table_id) {
    // This lock keeps ANALYZE out, which until we commit would still find the record.
    Relation table = table_open(table_id, ShareUpdateExclusiveLock);
    Relation catalog = table_open(StatisticRelationId, RowExclusiveLock);
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_statistic_starelid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table_id));
    SysScanDesc scan = systable_beginscan(catalog, StatisticRelidAttnumInhIndexId, true, nullptr, 1, &key);
    while (HeapTuple row = systable_getnext(scan)) {
        const char *name = get_attname(table_id, reinterpret_cast<Form_pg_statistic>(GETSTRUCT(row))->staattnum, false);
        if (!is_reserved(name) || same_name(name, kIdName) ||
            same_name(name, memo_column::kDefinitions[memo_column::kAnnotation].name))
            drop_value_lists(catalog, row);
    }
    systable_endscan(scan);
    table_close(catalog, RowExclusiveLock);

    ListCell *cell;
    List *indexes = RelationGetIndexList(table);
    foreach (cell, indexes)
        RemoveStatistics(lfirst_oid(cell), 0);
    List *extended = RelationGetStatExtList(table);
    foreach (cell, extended)
        for (const bool with_partitions : {false, true})
            RemoveStatisticsDataById(lfirst_oid(cell), with_partitions);
    table_close(table, NoLock);
}

} // namespace

void forget_sampled_values(const History &history) {
    List *tables = lappend_oid(find_all_inheritors(history.table, AccessShareLock, nullptr), history.memo_table);
    ListCell *cell;
    foreach (cell, tables)
        forget_values_of_table(lfirst_oid(cell));
    CommandCounterIncrement();
}

} // namespace hevo
