#include "read/edits.h"

#include "catalog/trackings.h"
#include "catalog/values.h"
#include "pg/query_rows.h"
#include "read/cascades.h"

namespace hevo {
namespace {

bool is_users(const Trigger &trigger) {
    return !trigger.tgisinternal && trigger.tgenabled != TRIGGER_DISABLED && trigger.tgfoid != tracking_function();
}

void each_users_trigger(Oid table, Callback<Relation, const Trigger &> visit) {
    for (const Oid member : table_tree(table, AccessShareLock)) {
        Relation opened = table_open(member, NoLock);
        for (int i = 0; opened->trigdesc != nullptr && i < opened->trigdesc->numtriggers; i++)
            if (is_users(opened->trigdesc->triggers[i]))
                visit(opened, opened->trigdesc->triggers[i]);
        table_close(opened, NoLock);
    }
}

Datum flag_array(Span<const bool> flags) {
    const Span<Datum> values = make_array<Datum>(flags.size());
    std::transform(flags.begin(), flags.end(), values.begin(), [](bool flag) { return BoolGetDatum(flag); });
    return PointerGetDatum(construct_array(values.begin(), values.size(), BOOLOID, 1, true, TYPALIGN_CHAR));
}

bool is_always_identity(Oid table, AttrNumber attribute) {
    HeapTuple row = SearchSysCacheCopyAttNum(table, attribute);
    return reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row))->attidentity == ATTRIBUTE_IDENTITY_ALWAYS;
}

void each_assignable_column(const PastTable &table, Callback<AttrNumber, const char *> visit) {
    for (int i = 0; i < table.columns.size(); i++)
        if (const auto attribute = static_cast<AttrNumber>(i + 1);
            table.columns[i].kind != PastColumn::Kind::Dropped && get_attgenerated(table.relation, attribute) == '\0')
            visit(attribute, get_attname(table.relation, attribute, false));
}

struct NamedValues {
    SqlList names;
    SqlList values;

    void add(const char *name, const char *value) {
        names.add("%s", name);
        values.add("%s", value);
    }
};

const char *insert_into(Oid table, const NamedValues &assigned, const char *query) {
    return psprintf("INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE %s", qualified_name(table), assigned.names.sql(),
                    query);
}

const char *as_part(int part, const char *statement) {
    return psprintf("part_%d AS (%s RETURNING %d, t.tableoid, t.ctid)", part, statement, part);
}

bool keeps_record(Edits::Kind kind) {
    return kind == Edits::kUpdate || kind == Edits::kReplace;
}

} // namespace

Edits::Edits(const PastTable &table, Time at, const char *refusal, bool is_guarded)
    : table_(table), at_(at), refusal_(refusal), is_guarded_(is_guarded), coverage_(table.history->table),
      targets_(make_vector<Target>()), key_(make_array<Target>(history().key.size())) {
    for (int i = 0; i < table.columns.size(); i++) {
        if (table.columns[i].kind != PastColumn::Kind::Stored)
            continue;
        const auto attribute = static_cast<AttrNumber>(i + 1);
        const Target target{attribute,
                            quote_identifier(get_attname(table.relation, attribute, false)),
                            table.columns[i].column,
                            static_cast<int>(table.columns[i].column - history().columns.begin()),
                            getBaseType(get_atttype(table.relation, attribute)),
                            is_always_identity(table.relation, attribute)};
        for (int part = 0; part < key_.size(); part++)
            if (target.place == history().key[part])
                key_[part] = target;
        if (get_attgenerated(table.relation, attribute) == '\0')
            targets_.push(target);
    }
    if (std::any_of(key_.begin(), key_.end(), [](const Target &part) { return part.column == nullptr; }))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("%s: table %s lacks a column of its history's key", refusal, qualified_name(table.relation)));

    layout_ = CreateTemplateTupleDesc(key_.size() + 3);
    AttrNumber number = 0;
    const auto add_column = [&](const char *name, Oid type) {
        TupleDescInitEntry(layout_, ++number, name, type, -1, 0);
    };
    for (const Target &part : key_)
        add_column(psprintf("key_%d", number + 1), part.column->base_type);
    add_column("changed", BOOLARRAYOID);
    add_column("found", get_rel_type_id(history().table));
    add_column("wanted", get_rel_type_id(history().table));
    for (Tuplestorestate *&rows : rows_)
        rows = tuplestore_begin_heap(true, false, work_mem);
}

void Edits::check_can_insert(Span<const Datum> key) const {
    each_assignable_column(table_, [&](AttrNumber attribute, const char *name) {
        const PastColumn &past = table_.columns[attribute - 1];
        if (past.is_without_past())
            refuse(key, name,
                   "The row would have to come back, but its history does not have this column's value of that time.",
                   "Insert the row by hand, with the values that hevo.changes shows.");
        if (past.column != nullptr)
            coverage_.check_column(table_.relation, attribute, *past.column, at_);
    });
}

void Edits::add(Kind kind, Span<const Datum> key, Span<const bool> changed, Cell found, Cell wanted) {
    if (kind == kInsert && count(kInsert) == 0)
        check_can_insert(key);
    for (int i = 0; keeps_record(kind) && i < targets_.size(); i++) {
        targets_[i].is_changed |= changed[i];
        if (changed[i] && targets_[i].is_always_identity)
            kind = kReplace;
    }

    const Span<Datum> values = make_array<Datum>(layout_->natts);
    const Span<bool> nulls = make_array<bool>(layout_->natts, false);
    int place = static_cast<int>(std::copy(key.begin(), key.end(), values.begin()) - values.begin());
    for (const Cell &cell : {keeps_record(kind) ? Cell::of(flag_array(changed)) : Cell{}, found, wanted}) {
        values[place] = cell.value;
        nulls[place++] = !cell.is_set();
    }
    tuplestore_putvalues(rows_[kind], layout_, values.begin(), nulls.begin());
}

const char *Edits::rows_name(Kind kind) const {
    return psprintf("hevo_%s_%u", std::array{"deletes", "updates", "replacements", "inserts"}[kind], table_.relation);
}

void Edits::register_rows() const {
    for (const Kind kind : kAllKinds) {
        auto *named = make<EphemeralNamedRelationData>();
        named->md = {const_cast<char *>(rows_name(kind)), InvalidOid, layout_, ENR_NAMED_TUPLESTORE,
                     static_cast<double>(count(kind))};
        named->reldata = rows_[kind];
        SPI_register_relation(named);
    }
}

const char *Edits::value_in(const char *version, const Target &target) {
    return psprintf("(%s).%s::%s", version, quote_identifier(target.column->name), type_name(target.type));
}

const char *Edits::same_value(const char *table_alias, const char *version, const Target &target) {
    return psprintf("hevo_internal.same_value(%s.%s::%s, %s)", table_alias, target.name, type_name(target.type),
                    value_in(version, target));
}

const char *Edits::same_key(const char *table_alias, const char *edit_alias) const {
    StringInfo condition = makeStringInfo();
    for (int i = 0; i < key_.size(); i++) {
        const Target &part = key_[i];
        appendStringInfoString(condition, i > 0 ? " AND " : "");
        generate_operator_clause(condition, psprintf("%s.%s::%s", table_alias, part.name, type_name(part.type)),
                                 part.type, lookup_type_cache(part.type, TYPECACHE_EQ_OPR)->eq_opr,
                                 psprintf("%s.key_%d::%s", edit_alias, i + 1, type_name(part.type)), part.type);
    }
    return condition->data;
}

// Another transaction may change a record after its history was read, or may have done so unrecorded.
const char *Edits::guard(Kind kind) const {
    StringInfo condition = makeStringInfo();
    for (int i = 0; is_guarded_ && i < targets_.size(); i++)
        if (kind == kDelete && !history().is_key_column(targets_[i].place))
            appendStringInfo(condition, " AND %s", same_value("t", "e.found", targets_[i]));
        else if (keeps_record(kind) && targets_[i].is_changed)
            appendStringInfo(condition, " AND (NOT e.changed[%d] OR %s)", i + 1,
                             same_value("t", "e.found", targets_[i]));
    return condition->data;
}

const char *Edits::new_value(const Target &target) const {
    return psprintf("CASE WHEN e.changed[%d] THEN %s ELSE t.%s::%s END",
                    static_cast<int>(&target - targets().begin()) + 1, value_in("e.wanted", target), target.name,
                    type_name(target.type));
}

const char *Edits::deletion(Kind kind) const {
    return psprintf("DELETE FROM %s t USING %s e WHERE %s%s", qualified_name(table_.relation), rows_name(kind),
                    same_key("t", "e"), guard(kind));
}

const char *Edits::update() const {
    NamedValues assigned;
    for (const Target &target : targets_)
        if (target.is_changed && !target.is_always_identity)
            assigned.add(target.name, new_value(target));
    return psprintf("UPDATE %s t SET (%s) = ROW(%s) FROM %s e WHERE %s%s", qualified_name(table_.relation),
                    assigned.names.sql(), assigned.values.sql(), rows_name(kUpdate), same_key("t", "e"),
                    guard(kUpdate));
}

const char *Edits::insertion() const {
    NamedValues assigned;
    for (const Target &target : targets_)
        if (!coverage_.came_after(*target.column, at_))
            assigned.add(target.name, value_in("e.wanted", target));
    return insert_into(table_.relation, assigned,
                       psprintf("SELECT %s FROM %s e", assigned.values.sql(), rows_name(kInsert)));
}

// The row keeps all its other values, also those that the history lacks.
const char *Edits::replacement(int part) const {
    NamedValues assigned;
    each_assignable_column(table_, [&](AttrNumber attribute, const char *name) {
        const Target *target = std::find_if(targets().begin(), targets().end(),
                                            [&](const Target &other) { return other.attribute == attribute; });
        assigned.add(quote_identifier(name), target != targets().end() && target->is_changed
                                                 ? new_value(*target)
                                                 : psprintf("t.%s", quote_identifier(name)));
    });
    return psprintf("replaced_%d AS (%s RETURNING %s), %s", part, deletion(kReplace), assigned.values.sql(),
                    as_part(part, insert_into(table_.relation, assigned, psprintf("TABLE replaced_%d", part))));
}

const char *Edits::with_item(Kind kind, int part) const {
    if (kind == kReplace)
        return replacement(part);
    return as_part(part, kind == kDelete ? deletion(kind) : kind == kUpdate ? update() : insertion());
}

void Edits::refuse(Span<const Datum> key, const char *column, const char *cause, const char *hint) const {
    const Names spelled = make_array<const char *>(key.size());
    for (int i = 0; i < key.size(); i++)
        spelled[i] = abridged(printed(key[i], key_[i].column->base_type));
    refuse_spelled(spelled, column, cause, hint);
}

void Edits::refuse_spelled(Names key, const char *column, const char *cause, const char *hint) const {
    NamedValues parts;
    for (int i = 0; i < key_.size(); i++)
        parts.add(key_[i].name, key[i]);
    const char *record =
        psprintf("record (%s)=(%s) of %s", parts.names.sql(), parts.values.sql(), qualified_name(table_.relation));
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            column != nullptr ? errmsg("%s: column \"%s\" of %s is in the way", refusal_, column, record)
                              : errmsg("%s: %s is in the way", refusal_, record),
            errdetail("%s", cause), errhint("%s", hint));
}

void Edits::refuse_any(const char *query, const char *cause, const char *hint, ParamListInfo parameters) const {
    SPIExecuteOptions options{};
    options.params = parameters;
    options.tcount = 1;
    if (const int status = SPI_execute_extended(query, &options); status != SPI_OK_SELECT)
        elog(ERROR, "could not run \"%s\": %s", query, SPI_result_code_string(status));
    if (SPI_processed == 0)
        return;
    const Span<Datum> key = make_array<Datum>(key_.size());
    bool is_null;
    for (int i = 0; i < key.size(); i++)
        key[i] = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, i + 1, &is_null);
    refuse(key, SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, key.size() + 1), cause, hint);
}

const char *Edits::key_list() const {
    SqlList list;
    for (int i = 0; i < key_.size(); i++)
        list.add("key_%d", i + 1);
    return list.sql();
}

// Finds a record that the statement has not written.
void Edits::refuse_missed(Kind kind) const {
    StringInfo column = makeStringInfo();
    for (int i = 0; kind != kInsert && i < targets_.size(); i++)
        if (kind == kDelete ? is_guarded_ : targets_[i].is_changed)
            appendStringInfo(column, " WHEN %s AND NOT %s THEN %s",
                             keeps_record(kind) ? psprintf("e.changed[%d]", i + 1) : "true",
                             same_value("t", keeps_record(kind) ? "e.wanted" : "e.found", targets_[i]),
                             quote_literal_cstr(get_attname(table_.relation, targets_[i].attribute, false)));
    const char *cause = "Another transaction has just changed it, its history has missed a change, a policy hides it, "
                        "or a trigger has skipped it.";
    const char *hint = "Compare the record with its history, and try again.";
    refuse_any(psprintf("SELECT %s, e.name FROM (SELECT e.*, t.ctid IS NOT NULL AS is_there, "
                        "CASE WHEN t.ctid IS NULL THEN NULL %s END AS name FROM %s e LEFT JOIN %s t ON %s) e WHERE %s",
                        key_list(), column->data, rows_name(kind), qualified_name(table_.relation), same_key("t", "e"),
                        kind == kDelete ? "e.is_there" : "NOT e.is_there OR e.name IS NOT NULL"),
               cause, hint);
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("%s: a record of %s is in the way", refusal_, qualified_name(table_.relation)),
            errdetail("%s", cause), errhint("%s", hint));
}

// Raises an error if a trigger has since changed or deleted a row that the statement wrote.
// The row as the statement wrote it is still there to compare with, since its writer is running.
void Edits::check_unmoved(Oid leaf, ItemPointerData written) const {
    Relation table = table_open(leaf, NoLock);
    TupleTableSlot *first = table_slot_create(table, nullptr);
    TupleTableSlot *last = table_slot_create(table, nullptr);
    if (!table_tuple_fetch_row_version(table, &written, SnapshotSelf, first)) {
        table_tuple_fetch_row_version(table, &written, SnapshotAny, first);
        slot_getallattrs(first);
        const auto cell_in = [&](TupleTableSlot *row, const Target &target) {
            bool is_null;
            const Datum value =
                slot_getattr(row, get_attnum(leaf, get_attname(table_.relation, target.attribute, false)), &is_null);
            return is_null ? Cell{} : Cell::of(value);
        };
        const auto refuse_move = [&](const char *column) {
            const Names key = make_array<const char *>(key_.size());
            for (int i = 0; i < key.size(); i++)
                key[i] = abridged(printed(cell_in(first, key_[i]).value, key_[i].type));
            refuse_spelled(key, column, "A trigger has moved it from the values that it was given.", kTriggerHint);
        };
        TableScanDesc scan = table_beginscan_tid(table, SnapshotSelf);
        table_tuple_get_latest_tid(scan, &written);
        table_endscan(scan);
        if (!table_tuple_fetch_row_version(table, &written, SnapshotSelf, last))
            refuse_move(nullptr);
        for (const Target &target : targets_)
            if (!same_cell(column_of_type(target.type), cell_in(first, target), cell_in(last, target)))
                refuse_move(get_attname(table_.relation, target.attribute, false));
    }
    ExecDropSingleTupleTableSlot(first);
    ExecDropSingleTupleTableSlot(last);
    table_close(table, NoLock);
}

bool Edits::has_triggers() const {
    bool found = false;
    each_users_trigger(table_.relation, [&](Relation /*table*/, const Trigger & /*trigger*/) { found = true; });
    return found;
}

// At the commit it would be too late to see whether they move a record.
void Edits::fire_deferred_triggers() const {
    Vector<const char *> names = make_vector<const char *>();
    each_users_trigger(table_.relation, [&](Relation table, const Trigger &trigger) {
        if (trigger.tginitdeferred)
            names.push(quote_qualified_identifier(get_namespace_name(RelationGetNamespace(table)),
                                                  get_constraint_name(trigger.tgconstraint)));
    });
    for (const char *name : names)
        SPI_execute(psprintf("SET CONSTRAINTS %s IMMEDIATE; SET CONSTRAINTS %s DEFERRED", name, name), false, 0);
}

int64 Edits::apply(Span<Edits *> all) {
    struct Part {
        const Edits *edits;
        Kind kind;
        int64 written;
    };
    Vector<Part> parts = make_vector<Part>();
    SqlList writes;
    SqlList results(" UNION ALL ");
    for (const Kind kind : kAllKinds)
        for (const Edits *edits : all)
            if (edits->count(kind) > 0) {
                writes.add("%s", edits->with_item(kind, parts.size()));
                results.add("TABLE part_%d", parts.size());
                parts.push({edits, kind, 0});
            }
    if (parts.empty())
        return 0;
    for (const Edits *edits : all)
        edits->register_rows();

    const bool has_triggers = std::any_of(all.begin(), all.end(), [](const Edits *one) { return one->has_triggers(); });
    std::optional<QueryRows> written;
    without_cascades(all[0]->refusal_, [&] {
        written.emplace(psprintf("WITH %s %s", writes.sql(), results.sql()), nullptr,
                        layout_of({INT4OID, OIDOID, TIDOID}));
    });
    for (const Edits *edits : all)
        edits->fire_deferred_triggers();
    written->visit([&](const TupleTableSlot &row) {
        Part &part = parts[DatumGetInt32(row.tts_values[0])];
        part.written++;
        if (has_triggers && part.kind != kDelete)
            part.edits->check_unmoved(DatumGetObjectId(row.tts_values[1]),
                                      *reinterpret_cast<ItemPointer>(DatumGetPointer(row.tts_values[2])));
    });

    int64 records = 0;
    for (const auto &[edits, kind, count] : parts) {
        if (count != edits->count(kind))
            edits->refuse_missed(kind);
        if (has_triggers)
            edits->refuse_any(psprintf("SELECT %s, NULL FROM %s e WHERE %s EXISTS (SELECT FROM %s t WHERE %s)",
                                       edits->key_list(), edits->rows_name(kind), kind == kDelete ? "" : "NOT",
                                       qualified_name(edits->table_.relation), edits->same_key("t", "e")),
                              kind == kDelete ? "A trigger has brought it back after it was deleted."
                                              : "A trigger has given it another key.",
                              kTriggerHint);
        records += count;
    }
    return records;
}

void Edits::close() {
    for (Tuplestorestate *rows : rows_)
        tuplestore_end(rows);
}

} // namespace hevo
