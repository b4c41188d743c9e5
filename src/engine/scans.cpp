#include "engine/scans.h"

#include "engine/rows.h"
#include "engine/skip_scan.h"
#include "pg/scan.h"
#include "pg/settings.h"
#include "pg/sql_text.h"

extern "C" {
#include "catalog/pg_operator.h"
}

namespace hevo {
namespace {

// A memo of the first millisecond must count as later than this, or only the last of them would be read.
Time instant_before(Window window) {
    return window.first == kDawn ? kDawn : window.first - 1;
}

void with_primary_key(Relation table, Callback<Relation> use) {
    Relation index = index_open(compat::primary_key_index(table), AccessShareLock);
    use(index);
    index_close(index, NoLock);
}

// A table that was never analyzed counts as full of records.
double estimate_records(const History &history) {
    double records = 0;
    each_leaf(history.table, [&](Relation leaf) {
        with_primary_key(leaf, [&](Relation index) {
            if (const std::optional<double> versions = versions_per_record(index))
                records += leaf->rd_rel->reltuples / *versions;
            else
                records += static_cast<double>(RelationGetNumberOfBlocks(leaf)) * MaxHeapTuplesPerPage;
        });
    });
    return records;
}

// `table` is the history or its memo table.
bool skipping_pays(const History &history, Oid table, Window window) {
    if (!settings::enable_skip_scan || history.identity.empty())
        return false;
    // In units of a row that is read in the order of the table.
    constexpr double kCostOfRecord = 25;
    constexpr double kCostOfRow = 4;
    double saved = -kCostOfRecord * estimate_records(history);
    each_leaf(table, [&](Relation leaf) {
        with_primary_key(leaf, [&](Relation index) {
            const AttrNumber time = index->rd_index->indkey.values[history.identity.size()];
            const double share = share_between(RelationGetRelid(leaf), time, instant_before(window), window.last);
            saved += std::max(leaf->rd_rel->reltuples, 0.0F) * (1 - kCostOfRow * share);
        });
    });
    return saved > 0;
}

void skip_through(const History &history, Oid table, Window window, const ReadView &view, RowVisitor visit) {
    Relation root = table_open(table, AccessShareLock);
    elog(DEBUG1, "skipping through table \"%s\"", RelationGetRelationName(root));
    TupleTableSlot *mapped = MakeSingleTupleTableSlot(RelationGetDescr(root), &TTSOpsVirtual);
    MemoryContext per_row = new_context("hevo scanned row");
    each_leaf(table, [&](Relation leaf) {
        TupleConversionMap *to_root = convert_tuples_by_name(RelationGetDescr(leaf), RelationGetDescr(root));
        with_primary_key(leaf, [&](Relation index) {
            SkipScan scan(leaf, index, history.identity.size(), view.snapshot());
            scan.begin(nullptr, instant_before(window), window.last);
            while (TupleTableSlot *row = scan.next()) {
                view.check_visible(leaf, row);
                slot_getallattrs(row);
                in_context(per_row, [&] {
                    visit(to_root != nullptr ? execute_attr_map_slot(to_root->attrMap, row, mapped) : row);
                });
                MemoryContextReset(per_row);
            }
            scan.close();
        });
    });
    MemoryContextDelete(per_row);
    ExecDropSingleTupleTableSlot(mapped);
    table_close(root, NoLock);
}

void scan_latest(const History &history, Oid table, Window window, RowVisitor visit, int width = kAllColumns) {
    const ReadView view = ReadView::latest();
    if (skipping_pays(history, table, window))
        skip_through(history, table, window, view, visit);
    else
        scan_table(table, view, visit, width);
    view.close();
}

} // namespace

bool skips_other_versions(const History &history, Window window) {
    return skipping_pays(history, history.table, window);
}

void scan_versions(const History &history, Window window, Callback<const Version &> visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    scan_latest(history, history.table, window,
                [&](const TupleTableSlot *row) { visit(read_version(history, *row, cells)); });
}

void scan_periods_and_values(const History &history, Window window, ParallelTableScanDesc shared,
                             Callback<const Version &> visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    const auto read = [&](const TupleTableSlot *row) { visit(read_period_and_values(history, *row, cells)); };
    if (shared != nullptr)
        scan_share(history.table, shared, read, width_of_period_and_values(history));
    else
        scan_latest(history, history.table, window, read, width_of_period_and_values(history));
}

void scan_memos(const History &history, Window window, Callback<const Memo &> visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    scan_latest(history, history.memo_table, window, [&](const TupleTableSlot *row) {
        if (const Memo memo = read_memo(history, *row, cells); memo.millisecond != kRetired)
            visit(memo);
    });
}

void read_versions(const History &history, Callback<const Version &, TupleTableSlot &> visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    const ReadView view = ReadView::of_statement();
    scan_table(history.table, view, [&](TupleTableSlot *row) { visit(read_version(history, *row, cells), *row); });
    view.close();
}

void read_memos(const History &history, Callback<const Memo &> visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    const ReadView view = ReadView::of_statement();
    scan_table(history.memo_table, view, [&](const TupleTableSlot *row) { visit(read_memo(history, *row, cells)); });
    view.close();
}

namespace {

const char *qualified_operator(Oid operation) {
    HeapTuple row = SearchSysCache1(OPEROID, ObjectIdGetDatum(operation));
    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for operator %u", operation);
    const auto *form = reinterpret_cast<Form_pg_operator>(GETSTRUCT(row));
    const char *name =
        psprintf("OPERATOR(%s.%s)", quote_identifier(get_namespace_name(form->oprnamespace)), NameStr(form->oprname));
    ReleaseSysCache(row);
    return name;
}

// Finds at least the versions that are wanted. Scope::holds() and Version::outlasts() have the last word.
class ScopeQuery {
public:
    ScopeQuery(const History &history, const Scope &scope, Time at) {
        initStringInfo(&text_);
        appendStringInfo(&text_, "SELECT coalesce(h.*) FROM %s h WHERE true", history.name);
        const Oid time_type = get_atttype(history.table, history.meta[kValidFrom]);
        for (const auto &[meta, strategy] :
             {std::pair(kValidFrom, BTLessEqualStrategyNumber), {kValidTo, BTGreaterEqualStrategyNumber}})
            appendStringInfo(&text_, " AND %s $%d", comparison(kMetaNames[meta], time_type, strategy),
                             add(at, time_type));
        // With the first of those, this lets a skip scan serve.
        appendStringInfo(&text_, " AND hevo_internal.ends_after(h.*, $%d)", add(at, TIMESTAMPTZOID));
        for (const Scope::Entry &entry : scope.entries())
            add_condition(entry);
    }

    Portal open() {
        return SPI_cursor_open_with_args(nullptr, text_.data, types_.size(), types_.begin(), values_.begin(), nullptr,
                                         true, CURSOR_OPT_NO_SCROLL);
    }

private:
    static const char *comparison(const char *column, Oid type, int strategy) {
        const TypeCacheEntry *operations = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
        const Oid operation = get_opfamily_member(operations->btree_opf, operations->btree_opintype,
                                                  operations->btree_opintype, static_cast<int16>(strategy));
        return psprintf("h.%s::%s %s", quote_identifier(column), type_name(type), qualified_operator(operation));
    }

    // Returns the parameter's number.
    int add(Datum value, Oid type) {
        values_.push(value);
        types_.push(type);
        return types_.size();
    }

    void add_condition(const Scope::Entry &entry) {
        const Column &column = *entry.column;
        const Oid type = column.base_type;
        for (const auto &[bound, strategy] :
             {std::pair(entry.from, BTGreaterEqualStrategyNumber), {entry.until, BTLessStrategyNumber}})
            if (bound.is_set())
                appendStringInfo(&text_, " AND %s $%d", comparison(column.name, type, strategy),
                                 add(bound.value, type));
        if (entry.is_range || !OidIsValid(get_array_type(type)))
            return;

        ArrayBuildState *values = initArrayResult(type, CurrentMemoryContext, false);
        for (const Datum value : entry.values)
            accumArrayResult(values, value, false, type, CurrentMemoryContext);
        appendStringInfo(&text_, " AND (%s ANY ($%d)", comparison(column.name, type, BTEqualStrategyNumber),
                         add(makeArrayResult(values, CurrentMemoryContext), get_array_type(type)));
        if (entry.has_null)
            appendStringInfo(&text_, " OR h.%s IS NULL", quote_identifier(column.name));
        appendStringInfoChar(&text_, ')');
    }

    StringInfoData text_{};
    Vector<Oid> types_ = make_vector<Oid>();
    Vector<Datum> values_ = make_vector<Datum>();
};

} // namespace

void scan_scope(const History &history, const Scope &scope, Time at, Callback<const Version &> visit) {
    constexpr int kRowsAtOnce = 16; // each has all its TOAST values in it
    MemoryContext per_row = new_context("hevo scanned row");
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    TupleTableSlot *row =
        MakeTupleTableSlot(lookup_rowtype_tupdesc_copy(get_rel_type_id(history.table), -1), &TTSOpsVirtual);
    const ReadView view = ReadView::latest();
    SPI_connect();
    PushCopiedSnapshot(view.snapshot());
    Portal cursor = ScopeQuery(history, scope, at).open();
    PopActiveSnapshot();
    for (bool has_more = true; has_more;) {
        SPI_cursor_fetch(cursor, true, kRowsAtOnce);
        SPITupleTable *fetched = SPI_tuptable;
        has_more = fetched->numvals == kRowsAtOnce;
        for (HeapTuple tuple : Span(fetched->vals, static_cast<int>(fetched->numvals))) {
            in_context(per_row, [&] {
                bool is_null;
                ExecStoreHeapTupleDatum(SPI_getbinval(tuple, fetched->tupdesc, 1, &is_null), row);
                if (const Version version = read_period_and_values(history, *row, cells);
                    version.outlasts(at) && scope.holds(cells))
                    visit(version);
            });
            MemoryContextReset(per_row);
        }
        SPI_freetuptable(fetched);
    }
    SPI_cursor_close(cursor);
    SPI_finish();
    view.close();
    MemoryContextDelete(per_row);
}

} // namespace hevo
