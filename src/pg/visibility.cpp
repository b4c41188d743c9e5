#include "pg/visibility.h"

#include "pg/scan.h"

extern "C" {
#include "catalog/pg_attrdef.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// The index that finds a catalog's rows about a relation, and its first column.
std::pair<Oid, AttrNumber> index_by_relation(Oid catalog) {
    switch (catalog) {
    case RelationRelationId:
        return {ClassOidIndexId, Anum_pg_class_oid};
    case AttributeRelationId:
        return {AttributeRelidNumIndexId, Anum_pg_attribute_attrelid};
    case AttrDefaultRelationId:
        return {AttrDefaultIndexId, Anum_pg_attrdef_adrelid};
    default:
        Assert(catalog == InheritsRelationId);
        return {InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid};
    }
}

bool sees_catalog_rows(Snapshot snapshot, Oid catalog, Oid relation) {
    bool sees_all = true;
    each_catalog_row(catalog, relation, nullptr, [&](HeapTuple row) { sees_all &= sees_catalog_row(snapshot, row); });
    return sees_all;
}

bool has_new_storage(Snapshot snapshot, Relation table) {
    bool is_new = false;
    each_catalog_row(RelationRelationId, RelationGetRelid(table), snapshot, [&](HeapTuple row) {
        is_new = reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relfilenode != table->rd_rel->relfilenode;
    });
    return is_new && !compat::has_own_storage(table);
}

// VACUUM FULL and CLUSTER give a table new storage too, but older snapshots still see its rows.
bool shows_older_rows(Snapshot snapshot, Relation table) {
    TableScanDesc scan = table_beginscan(table, snapshot, 0, nullptr);
    TupleTableSlot *row = table_slot_create(table, nullptr);
    bool found = false;
    while (!found && table_scan_getnextslot(scan, ForwardScanDirection, row))
        found = !is_own_row(row);
    ExecDropSingleTupleTableSlot(row);
    table_endscan(scan);
    return found;
}

} // namespace

void each_catalog_row(Oid catalog, Oid relation, Snapshot snapshot, Callback<HeapTuple> visit) {
    const auto [index, column] = index_by_relation(catalog);
    Relation table = table_open(catalog, AccessShareLock);
    ScanKeyData key;
    ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relation));
    SysScanDesc scan = systable_beginscan(table, index, true, snapshot, 1, &key);
    while (HeapTuple row = systable_getnext(scan))
        visit(row);
    systable_endscan(scan);
    table_close(table, AccessShareLock);
}

bool sees_catalog_row(Snapshot snapshot, HeapTuple row) {
    const TransactionId writer = HeapTupleHeaderGetXmin(row->t_data);
    return TransactionIdIsCurrentTransactionId(writer) || !XidInMVCCSnapshot(writer, snapshot);
}

bool sees_definition(Snapshot snapshot, Oid table) {
    return sees_catalog_rows(snapshot, RelationRelationId, table) &&
           sees_catalog_rows(snapshot, AttributeRelationId, table);
}

void check_columns_are_visible(Oid relation) {
    if (!sees_catalog_rows(GetActiveSnapshot(), AttributeRelationId, relation))
        raise_serialization_failure(relation_open(relation, NoLock));
}

void check_rows_are_visible(const List *relations) {
    Snapshot snapshot = GetActiveSnapshot();
    for (int i = 0; i < list_length(relations); i++) {
        if (get_rel_relkind(list_nth_oid(relations, i)) == '\0')
            continue; // a query depends on every regclass constant in it, even one that names nothing
        const List *tree = find_all_inheritors(list_nth_oid(relations, i), AccessShareLock, nullptr);
        for (int j = 0; j < list_length(tree); j++) {
            Relation table = relation_open(list_nth_oid(tree, j), AccessShareLock);
            if (RELKIND_HAS_TABLE_AM(table->rd_rel->relkind) && has_new_storage(snapshot, table) &&
                !shows_older_rows(snapshot, table))
                raise_serialization_failure(table);
            relation_close(table, NoLock);
        }
    }
}

} // namespace hevo
