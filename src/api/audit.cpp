// hevo.as_known, and what hevo.touched, hevo.events, hevo.trail and hevo.changes need of the memo table.

#include "api/call.h"
#include "catalog/cache.h"
#include "catalog/rights.h"
#include "engine/rows.h"
#include "pg/json.h"
#include "pg/visibility.h"
#include "read/as_known.h"
#include "read/events.h"
#include "read/steps.h"

namespace hevo {
namespace {

// Memos are read past any policy, so a role that has one gets none.
const History &open_to_audit(Oid table) {
    check_may_read(table);
    check_not_derived(table);
    const History &history = open_history(table, AccessShareLock);
    if (has_row_security(table))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied: row-level security applies to table %s", get_rel_name(table)),
                errdetail("Its past takes every event of a record, whatever a policy hides."),
                errhint("Use a role that is exempt from the table's policies."));
    check_rows_are_visible(lappend_oid(lappend_oid(NIL, table), history.memo_table));
    return history;
}

template <typename Wanted> Cell as_object(const History &history, const Cell *cells, Wanted is_wanted) {
    JsonObjectBuilder object;
    for (int i = 0; i < history.columns.size(); i++)
        if (const Column &column = history.columns[i]; is_wanted(i) && !cells[i].is_unchanged())
            object.add(column.name,
                       cells[i].is_set() ? Json::of(value_as_jsonb(cells[i].value, column.base_type)) : Json());
    return Cell::of(object.finish());
}

Cell key_of(const History &history, const Cell *cells) {
    return as_object(history, cells, [&](int column) {
        return history.key.empty() ? column == history.id_column : history.is_key_column(column);
    });
}

// An event's own untracked values are not kept.
Cell data_of(const History &history, const Cell *cells) {
    if (cells == nullptr)
        return {};
    return as_object(history, cells, [&](int column) {
        return history.roles[column] == Role::Tracked || history.is_key_column(column);
    });
}

// As hevo.changes shows a version.
Cell all_data_of(const History &history, const Cell *cells) {
    return cells != nullptr ? as_object(history, cells, [&](int column) { return column != history.id_column; })
                            : Cell{};
}

Cell changed_in(const History &history, const Step &step) {
    Vector<const char *> names = make_vector<const char *>();
    for (int column = 0; column < history.columns.size(); column++)
        if (changes_column(history, step, column))
            names.push(history.column_names[column]);
    return step.is_update() ? Cell::of(text_array(names)) : Cell{};
}

const History &open_with_trail(Oid table) {
    const History &history = open_to_audit(table);
    if (!history.audit)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("history %s has no audit trail", history.name),
                errhint("Begin one with hevo.alter_history and audit => true."));
    return history;
}

template <std::size_t kWidth> void put_row(ReturnSetInfo &result, const std::array<Cell, kWidth> &cells) {
    std::array<Datum, kWidth> values{};
    std::array<bool, kWidth> nulls{};
    for (std::size_t i = 0; i < kWidth; i++) {
        values[i] = cells[i].value;
        nulls[i] = !cells[i].is_set();
    }
    tuplestore_putvalues(result.setResult, result.setDesc, values.data(), nulls.data());
}

// The arguments from `first` on are the values of the identity's columns.
const Cell *record_argument(FunctionCallInfo fcinfo, const History &history, int first) {
    const Span<Cell> cells = make_array<Cell>(history.columns.size());
    for (int i = 0; i < history.identity.size(); i++) {
        const int column = history.identity[i].column;
        const Oid type = history.columns[column].base_type;
        if (first + i >= PG_NARGS() || !IsBinaryCoercible(get_fn_expr_argtype(fcinfo->flinfo, first + i), type))
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("the values do not name a record of history %s", history.name));
        cells[column] = Cell::of(PG_GETARG_DATUM(first + i));
    }
    return cells.begin();
}

} // namespace

HEVO_FUNCTION(hevo_as_known) {
    const Oid table = history_type_argument(fcinfo, "hevo.as_known(NULL::subscriptions, '2025-03-04 09:00')");
    require_argument(fcinfo, 1, "known_at", "Give the moment at which the table held the rows that you want.");
    const History &history = open_to_audit(table);
    const ReturnSetInfo &result = materialize_result(fcinfo);
    write_as_known(history, PG_GETARG_TIMESTAMPTZ(1), result.setDesc, result.setResult);
    return 0;
}

HEVO_FUNCTION(hevo_shortened_keys) {
    const History &history = open_to_audit(PG_GETARG_OID(0));
    ReturnSetInfo &result = materialize_result(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    each_shortened_record(history, PG_GETARG_TIMESTAMPTZ(1),
                          [&](const Cell *record) { put_row(result, std::array{key_of(history, record)}); });
    return 0;
}

HEVO_FUNCTION(hevo_events) {
    enum Argument { kHistory, kSince, kUntil, kIdentity };
    const History &history = open_to_audit(PG_GETARG_OID(kHistory));
    const Cell *record = PG_NARGS() > kIdentity ? record_argument(fcinfo, history, kIdentity) : nullptr;
    ReturnSetInfo &result = materialize_result(fcinfo);
    each_event(history, record, PG_GETARG_TIMESTAMPTZ(kSince), PG_GETARG_TIMESTAMPTZ(kUntil), [&](const Event &event) {
        const Cell op = Cell::of(text_datum({reinterpret_cast<const char *>(&event.op), 1}));
        const Cell actor = history.audit ? event.cells[history.audit->actor] : Cell{};
        const Cell transaction = history.audit ? event.cells[history.audit->transaction] : Cell{};
        put_row(result, std::array{key_of(history, event.cells), cell_of(event.time), op,
                                   data_of(history, event.is_delete() ? nullptr : event.cells), actor, transaction,
                                   cell_of(event.sequence), load_cell(event.load)});
    });
    return 0;
}

HEVO_FUNCTION(hevo_steps) {
    enum Argument { kHistory, kSince, kUntil, kTransaction };
    const History &history = open_with_trail(history_argument(fcinfo));
    const StepFilter filter{PG_ARGISNULL(kSince) ? kDawn : PG_GETARG_TIMESTAMPTZ(kSince),
                            PG_ARGISNULL(kUntil) ? kNever : PG_GETARG_TIMESTAMPTZ(kUntil),
                            PG_ARGISNULL(kTransaction) ? Cell{}
                                                       : Cell::of(PointerGetDatum(PG_GETARG_TEXT_P(kTransaction)))};
    ReturnSetInfo &result = materialize_result(fcinfo);
    each_step(history, filter, [&](const Step &step) {
        put_row(result,
                std::array{cell_of(step.last.time), step.last.cells[history.audit->transaction],
                           step.last.cells[history.audit->actor], key_of(history, step.last.cells),
                           changed_in(history, step), data_of(history, step.before), data_of(history, step.after)});
    });
    return 0;
}

HEVO_FUNCTION(hevo_shared_steps) {
    enum Argument { kHistory, kSince, kUntil, kIdentity };
    const History &history = open_with_trail(PG_GETARG_OID(kHistory));
    const Cell *record = PG_NARGS() > kIdentity ? record_argument(fcinfo, history, kIdentity) : nullptr;
    ReturnSetInfo &result = materialize_result(fcinfo);
    if (history.identity.empty())
        return 0;
    each_shared_step(
        history, record, PG_GETARG_TIMESTAMPTZ(kSince), PG_GETARG_TIMESTAMPTZ(kUntil), [&](const Step &step) {
            put_row(result, std::array{key_of(history, step.last.cells), cell_of(millisecond_of(step.last.time)),
                                       changed_in(history, step), all_data_of(history, step.before),
                                       all_data_of(history, step.after), load_cell(step.last.load)});
        });
    return 0;
}

} // namespace hevo
