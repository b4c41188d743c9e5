#include "sources/following/follow.h"

#include "catalog/tables.h"

extern "C" {
#include "access/xlog.h"
}

namespace hevo {
namespace {

template <typename Body> void with_own_settings(Body work) {
    const int level = NewGUCNestLevel(); // an abort restores it too
    set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                      false);
    set_config_option("jit", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    work();
    AtEOXact_GUC(true, level);
}

// Runs a statement that returns at most one jsonb. Its parameters are text, and nullptr is NULL.
Json query(const char *statement, std::initializer_list<const char *> parameters) {
    const int count = static_cast<int>(parameters.size());
    const Span<Oid> types = make_array<Oid>(count, TEXTOID);
    const Span<Datum> values = make_array<Datum>(count);
    const Span<char> nulls = make_array<char>(count, 'n');
    for (int i = 0; i < count; i++)
        if (const char *parameter = parameters.begin()[i]) {
            values[i] = CStringGetTextDatum(parameter);
            nulls[i] = ' ';
        }

    bool is_null = true;
    Datum result = 0;
    with_own_settings([&] {
        SPI_connect();
        const int status =
            SPI_execute_with_args(statement, count, types.begin(), values.begin(), nulls.begin(), false, 0);
        if (status < 0)
            elog(ERROR, "could not run \"%s\": %s", statement, SPI_result_code_string(status));
        if (status == SPI_OK_SELECT && SPI_processed == 1 && SPI_gettypeid(SPI_tuptable->tupdesc, 1) == JSONBOID)
            result = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null);
        if (!is_null)
            result = SPI_datumTransfer(result, false, -1);
        SPI_finish();
    });
    return is_null ? Json() : Json::of(result);
}

const char *string_or_null(const Json &value) {
    return value.is_string() ? c_string(value.text()) : nullptr;
}

int64 number_in(const Json &value) {
    return value.integer().value_or(0);
}

Time time_in(const Json &value) {
    return value.is_string() ? DatumGetTimestampTz(parsed(c_string(value.text()), TIMESTAMPTZOID)) : kDawn;
}

const char *spelled_time(Time time) {
    return time != kDawn ? c_string(printed(TimestampTzGetDatum(time), TIMESTAMPTZOID)) : nullptr;
}

template <typename Read> auto list_in(const Json &array, Read read) {
    const auto items = make_array<decltype(read(array))>(array.is_array() ? array.size() : 0);
    for (int i = 0; i < items.size(); i++)
        items[i] = read(array.at(i));
    return items;
}

Names strings_in(const Json &array) {
    return list_in(array, [](const Json &item) -> const char * { return c_string(item.text()); });
}

Span<Oid> oids_in(const Json &array) {
    return list_in(array, [](const Json &item) { return static_cast<Oid>(number_in(item)); });
}

const char *spelled_number(int64 number) {
    return psprintf("%lld", static_cast<long long>(number));
}

const char *spelled_relation(const FollowedTable *table) {
    return table != nullptr ? spelled_number(table->relation) : nullptr;
}

FollowedColumn column_in(const Json &row, const Json &unfilled_columns) {
    FollowedColumn column{};
    column.name = c_string(row["name"].text());
    column.type = number_in(row["type"]);
    column.typmod = number_in(row["typmod"]);
    column.former_names = strings_in(row["former_names"]);
    column.is_published = row["is_published"].is_true();
    column.local_type = number_in(row["local_type"]);
    column.local_typmod = column.local_type == column.type ? column.typmod : -1;
    column.place = number_in(row["place"]) - 1;

    const Json unfilled = unfilled_columns[spelled_number(column.place + 1)];
    column.is_unfilled = unfilled.is_object();
    column.awaits_first_change =
        column.is_unfilled && column.is_published && !unfilled.has("at") && !unfilled.has("is_undated");
    column.altered_by = number_in(unfilled["after"]);
    column.former_place = number_in(unfilled["former"]) - 1;
    return column;
}

FollowedTable table_in(const Json &row) {
    const Json description = row["description"];
    const std::string_view state = row["state"].text();
    FollowedTable table{};
    table.relation = number_in(row["relation"]);
    table.name = c_string(row["name"].text());
    table.history = number_in(row["history"]);
    table.is_streamed = state == "following" && OidIsValid(table.history);
    table.is_leaving = !row["next_state"].is_null() || (state != "following" && state != "copying");
    table.is_replaced = row["next_state"].text() == "succeeded";
    table.copy_reason = string_or_null(row["copy_reason"]);
    table.problem = row["problem"];
    table.columns = list_in(row["columns"], [&](const Json &column) { return column_in(column, row["unfilled"]); });
    table.keeps_order = row["keeps_order"].is_true();
    table.keys = list_in(description["keys"], strings_in);
    table.has_deferrable_key = description["deferrable"].is_true();
    table.parts = oids_in(description["parts"]);
    table.earlier_parts = oids_in(row["parts"]);
    table.leaves = oids_in(description["leaves"]);
    table.rows_from = strings_in(description["rows_from"]);
    table.awaits_types = row["awaits"]["types"].is_true();
    table.next_name = string_or_null(row["awaits"]["name"]);
    return table;
}

Follow read_follow(const char *name) {
    const Json row = query("SELECT to_jsonb(hevo_internal.find_follow($1))", {name});
    Follow follow{string_or_null(row["id"]),
                  name,
                  string_or_null(row["server"]),
                  string_or_null(row["publication"]),
                  string_or_null(row["slot"]),
                  string_or_null(row["origin"]),
                  {},
                  number_in(row["timeline"]),
                  time_in(row["source_time"])};
    if (const char *position = string_or_null(row["position"]))
        follow.checkpoint.position = DatumGetLSN(parsed(position, PG_LSNOID));
    follow.checkpoint.earliest = time_in(row["earliest"]);
    follow.checkpoint.sequence = number_in(row["sequence"]);
    follow.checkpoint.source_time = follow.last_look;
    return follow;
}

LOCKTAG lock_tag(Oid follows_table, const char *id) {
    const uint64 hash = hash_bytes_extended(reinterpret_cast<const unsigned char *>(id), strlen(id), 0);
    LOCKTAG tag;
    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, follows_table, static_cast<uint32>(hash), static_cast<uint16>(hash >> 32));
    return tag;
}

void commit() {
    MemoryContext context = CurrentMemoryContext;
    SPI_commit();
    MemoryContextSwitchTo(context);
}

} // namespace

void in_transaction(Work work) {
    // No work depends on a snapshot, and a stricter level could only make it fail.
    if (!FirstSnapshotSet)
        XactIsoLevel = XACT_READ_COMMITTED;
    PushActiveSnapshot(GetTransactionSnapshot());
    work();
    PopActiveSnapshot();
    commit();
    XLogFlush(XactLastCommitEnd); // whatever synchronous_commit says, as the slot will be told
}

bool FollowedColumn::was_named(const char *other) const {
    return same_name(name, other) || std::any_of(former_names.begin(), former_names.end(),
                                                 [&](const char *former) { return same_name(former, other); });
}

void FollowedTable::raise_problem() const {
    const char *code = problem["code"].text().size() == 5 ? c_string(problem["code"].text()) : "55000";
    const char *detail = c_string(problem["detail"].text());
    const char *hint = c_string(problem["hint"].text());
    ereport(ERROR, errcode(MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4])),
            errmsg_internal("%s", c_string(problem["message"].text())),
            *detail != '\0' ? errdetail_internal("%s", detail) : 0, *hint != '\0' ? errhint("%s", hint) : 0,
            errcontext("following table %s", name));
}

Follow Follow::lock(const char *name) {
    check_catalog_version();
    in_transaction([&] {
        const LOCKTAG tag = lock_tag(private_table("follows"), read_follow(name).id);
        if (LockAcquire(&tag, ExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
            ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE), errmsg("a sync of follow \"%s\" is running already", name),
                    errhint("Wait for it to end, or cancel it."));
    });
    // Read again, as whoever had the lock may have come further.
    Follow follow{};
    in_transaction([&] { follow = read_follow(name); });
    return follow;
}

void Follow::unlock() const {
    const LOCKTAG tag = lock_tag(private_table("follows"), id);
    LockRelease(&tag, ExclusiveLock, true);
}

void Follow::start_over(const char *new_slot, const char *new_origin) {
    slot = new_slot;
    origin = new_origin;
    checkpoint.position = InvalidXLogRecPtr;
    query("UPDATE hevo_internal.own_follows SET slot = $2, origin = $3, position = NULL WHERE id = $1::uuid",
          {id, slot, origin});
}

Span<Oid> Follow::reconcile(const SourceCatalog &catalog, bool recopy, Span<const Oid> ready) const {
    StringInfoData relations;
    initStringInfo(&relations);
    for (const Oid relation : ready)
        appendStringInfo(&relations, "%s%u", relations.len > 0 ? "," : "", relation);
    return oids_in(query(
        "SELECT hevo_internal.follow_catalog($1, $2::jsonb, $3::boolean, $4::boolean, $5::bigint[], $6::timestamptz)",
        {name, catalog.as_json(), catalog.is_this_database ? "t" : "f", recopy ? "t" : "f",
         psprintf("{%s}", relations.data), spelled_time(last_look)}));
}

Span<FollowedTable> Follow::read_tables() const {
    return list_in(query("SELECT hevo_internal.tables_to_load($1::uuid)", {id}), table_in);
}

Span<DepartingTable> Follow::departing_tables() const {
    return list_in(query("SELECT hevo_internal.departing_tables($1::uuid)", {id}), [](const Json &row) {
        return DepartingTable{static_cast<Oid>(number_in(row["relation"])), c_string(row["name"].text()),
                              static_cast<Oid>(number_in(row["history"]))};
    });
}

void Follow::settle() const {
    query("SELECT hevo_internal.settle_follow($1::uuid)", {id});
}

void Follow::store_checkpoint() const {
    query("UPDATE hevo_internal.own_follows SET position = $2::pg_lsn, earliest = $3::timestamptz, "
          "sequence = $4::bigint, source_time = $5::timestamptz, timeline = $6::bigint, last_sync = clock_timestamp() "
          "WHERE id = $1::uuid",
          {id, spelled_position(checkpoint.position), spelled_time(checkpoint.earliest),
           spelled_number(checkpoint.sequence), spelled_time(checkpoint.source_time), spelled_number(timeline)});
}

void Follow::store_first_change(const FollowedTable &table, FollowedColumn &column) const {
    const ChangeStamp change = *std::exchange(column.first_change, std::nullopt);
    column.is_unfilled = true;
    column.awaits_first_change = false;
    query("UPDATE hevo_internal.own_followed_tables SET unfilled = jsonb_set(unfilled, ARRAY[$4], "
          "    coalesce(unfilled -> $4, '{}') || jsonb_build_object('at', $5, 'sequence', $6::bigint)) "
          "WHERE (follow, origin, relation) = ($1::uuid, $2, $3::bigint)",
          {id, origin, spelled_relation(&table), spelled_number(column.place + 1), spelled_time(change.time),
           spelled_number(change.sequence)});
}

void Follow::ask_for_copy(FollowedTable &table, const char *reason) const {
    table.copy_reason = reason;
    query("UPDATE hevo_internal.own_followed_tables SET copy_reason = $4, level_until = $5::timestamptz "
          "WHERE (follow, origin, relation) = ($1::uuid, $2, $3::bigint)",
          {id, origin, spelled_relation(&table), reason, spelled_time(last_look)});
}

void Follow::read_fillings(const FollowedTable &table, std::optional<LoadId> copy, Callback<Source &> load) const {
    const Json queries = query("SELECT hevo_internal.filling_queries($1, $2::bigint, $3::bigint)",
                               {name, spelled_relation(&table), copy ? spelled_number(*copy) : nullptr});
    for (const char *text : strings_in(queries)) {
        StoredSource *events = nullptr;
        with_own_settings([&] {
            QuerySource rows(psprintf("the missing values of %s", table.name), text, false);
            events = make<StoredSource>(static_cast<Source &>(rows));
        });
        load(*events);
        events->discard();
    }
}

void Follow::note_copied(FollowedTable &table, LoadId copy) const {
    table.copy_reason = nullptr;
    table.is_streamed = true;
    for (FollowedColumn &column : table.columns)
        column.is_unfilled = column.awaits_first_change = false;
    query("SELECT hevo_internal.note_copy($1, $2::bigint, $3::bigint)",
          {name, spelled_relation(&table), spelled_number(copy)});
}

void Follow::note_unpublished(Oid history) const {
    query("SELECT hevo_internal.end_coverage($1::oid, 'detached', $2::timestamptz + interval '1 microsecond')",
          {spelled_number(history), spelled_time(last_look)});
}

void Follow::note_stopped(const FollowedTable *table, const ErrorData &error) const {
    query("UPDATE hevo_internal.own_followed_tables SET problem = jsonb_build_object('message', $4) "
          "WHERE (follow, origin) = ($1::uuid, $2) AND coalesce(relation = $3::bigint, state = 'following')",
          {id, origin, spelled_relation(table), error.message});
}

void Follow::leave_gap(const FollowedTable *table, const char *reason) const {
    query("SELECT hevo_internal.leave_gap($1::uuid, $2, $3::bigint)", {id, reason, spelled_relation(table)});
}

void Follow::remove() const {
    query("SELECT hevo_internal.end_follow_coverage($1::uuid, 'detached', NULL)", {id});
    query("DELETE FROM hevo_internal.own_followed_tables WHERE follow = $1::uuid", {id});
    query("DELETE FROM hevo_internal.own_follows WHERE id = $1::uuid", {id});
}

const char *find_local_damage(Oid history) {
    return string_or_null(query("SELECT to_jsonb(hevo_internal.local_damage($1::oid, 1))", {spelled_number(history)}));
}

} // namespace hevo
