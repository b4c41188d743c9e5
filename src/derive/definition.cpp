#include "derive/definition.h"

#include "catalog/cache.h"
#include "catalog/private_call.h"
#include "catalog/rights.h"
#include "catalog/tables.h"
#include "derive/expressions.h"
#include "derive/notes.h"
#include "derive/translate.h"
#include "engine/writer.h"
#include "pg/json.h"
#include "pg/owner.h"
#include "pg/sql.h"
#include "read/past_table.h"
#include "schema/widening.h"

extern "C" {
#include "parser/analyze.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "rewrite/rewriteDefine.h"
#include "rewrite/rewriteSupport.h"
#include "utils/fmgroids.h"
#include "utils/varlena.h"
}

namespace hevo::derive {
namespace {

PrivateScan scan_derivation(const History &history, Snapshot snapshot = nullptr) {
    return {"derivations", {{"history", F_UUID_EQ, history.id_datum()}}, nullptr, snapshot};
}

Node *parsed_statement(const char *sql) {
    const List *statements = raw_parser(sql, RAW_PARSE_DEFAULT);
    return list_length(statements) == 1 ? item<RawStmt>(statements, 0)->stmt : nullptr;
}

void add_text_to_error(void *sql) {
    if (const int position = geterrposition(); position > 0) {
        errposition(0);
        internalerrposition(position);
        internalerrquery(static_cast<const char *>(sql));
    }
}

// A user's SELECT, as it was written and as it is understood under the caller's search_path.
struct Select {
    Node *written;
    Query *query;
};

// Dates and times, and arrays and ranges of them.
bool holds_times(Oid type) {
    type = getBaseType(type);
    for (const Oid part : {get_element_type(type), get_multirange_range(type), get_range_subtype(type)})
        if (OidIsValid(part))
            return holds_times(part);
    return TypeCategory(type) == TYPCATEGORY_DATETIME;
}

// The value of the string literal with which the text begins, however it is quoted.
const char *first_literal(const char *sql) {
    core_yy_extra_type state;
    core_YYSTYPE token{};
    int location = 0;
    core_yyscan_t scanner = scanner_init(sql, &state, &ScanKeywords, ScanKeywordTokens);
    core_yylex(&token, &location, scanner);
    scanner_finish(scanner);
    return token.str != nullptr ? token.str : "";
}

// A literal such as 'today' is read once, as the query is parsed, and would stay that day for ever.
void check_names_no_present(Query *query, const char *sql) {
    any_node(as_node(query), [&](Node *node) {
        Node *value = IsA(node, CoerceViaIO) ? as_node(castNode(CoerceViaIO, node)->arg) : node;
        if (!IsA(value, Const) || castNode(Const, value)->constisnull || exprLocation(value) < 0 ||
            !holds_times(exprType(node)) || (value != node && TypeCategory(exprType(value)) != TYPCATEGORY_STRING))
            return false;
        constexpr const char *kLetters = "abcdefghijklmnopqrstuvwxyz";
        for (const char *rest = lower_case(first_literal(sql + exprLocation(value))); *rest != '\0';) {
            const std::string_view word(rest, strspn(rest, kLetters));
            if (word == "now" || word == "today" || word == "tomorrow" || word == "yesterday")
                refuse(psprintf("'%s'", c_string(word)),
                       "Write the date itself, or apply it when you read the history.");
            rest += std::max<std::size_t>(word.size(), 1);
        }
        return false;
    });
}

Select parsed_select(const char *sql, const char *argument) {
    ErrorContextCallback context{error_context_stack, add_text_to_error, const_cast<char *>(sql)};
    error_context_stack = &context;
    auto *raw = makeNode(RawStmt);
    raw->stmt = parsed_statement(sql);
    if (raw->stmt == nullptr || !IsA(raw->stmt, SelectStmt))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("%s must be one SELECT", argument),
                errhint("Write it as for CREATE VIEW."));
    const Select select{copy_of(raw->stmt), parse_analyze_fixedparams(raw, sql, nullptr, 0, nullptr)};
    error_context_stack = context.previous;
    check_names_no_present(select.query, sql);
    return select;
}

bool is_range_of_one_table(const Query &period) {
    if (list_length(period.targetList) != 1 || list_length(period.rtable) != 1 || period.jointree->quals != nullptr ||
        period.hasAggs || period.hasWindowFuncs || period.hasTargetSRFs || period.utilityStmt != nullptr)
        return false;
    const Oid type = getBaseType(exprType(as_node(item<TargetEntry>(period.targetList, 0)->expr)));
    return type == DATERANGEOID || type == TSRANGEOID || type == TSTZRANGEOID;
}

[[noreturn]] void refuse_periods(const char *message) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg_internal("%s", message),
            errhint("Map each input's name to a daterange, tsrange or tstzrange of its columns, as in "
                    "{\"salaries\": \"daterange(from_date, to_date)\"}."));
}

Vector<Select> parsed_periods(Datum periods) {
    Vector<Select> selects = make_vector<Select>();
    if (!Json::of(periods).is_object())
        refuse_periods("periods must be an object");
    Json::of(periods).each_member([&](std::string_view name, const Json &range) {
        const Oid input = DatumGetObjectId(DirectFunctionCall1(regclassin, CStringGetDatum(c_string(name))));
        const char *sql = psprintf("SELECT (%s\n) FROM %s", c_string(range.text()), qualified_name(input));
        if (range.text().empty() || !is_range_of_one_table(*selects.push(parsed_select(sql, "a period")).query))
            refuse_periods(psprintf("the period of \"%s\" is not a range of time", c_string(name)));
    });
    return selects;
}

void check_periods_are_used(Span<const Select> periods, const Plan &plan) {
    Vector<Oid> histories = make_vector<Oid>();
    for (const Select &period : periods) {
        const Oid input = input_of(*period.query);
        const std::optional<PastTable> past = past_of(input);
        if (!past || std::none_of(plan.inputs.begin(), plan.inputs.end(), [&](const Input *one) {
                return one->has_periods && one->history->table == past->history->table;
            }))
            refuse_periods(psprintf("periods names %s, which is not an input of the query", qualified_name(input)));
        if (std::count(histories.begin(), histories.end(), past->history->table) > 0)
            refuse_periods(psprintf("periods names history %s twice", past->history->name));
        histories.push(past->history->table);
    }
}

Names output_names(const Plan &plan) {
    const Names names = make_array<const char *>(plan.outputs.size());
    for (int i = 0; i < names.size(); i++) {
        names[i] = plan.outputs[i].name;
        if (is_reserved(names[i]))
            ereport(ERROR, errcode(ERRCODE_RESERVED_NAME), errmsg("the query has a column named \"%s\"", names[i]),
                    errdetail("That is the name of one of a history's own columns."),
                    errhint("Give it another name with AS."));
        if (std::any_of(names.begin(), &names[i], [&](const char *name) { return same_name(name, names[i]); }))
            ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
                    errmsg("the query has two columns named \"%s\"", names[i]),
                    errhint("Give one another name with AS."));
    }
    return names;
}

Names resolved_key(Names given, Names outputs) {
    if (given.empty())
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("a derived history needs a key"),
                errhint("Name the columns that tell its rows apart. If it has one row, select a constant as the key."));
    const Names key = make_array<const char *>(given.size());
    for (int i = 0; i < key.size(); i++) {
        const int place = given[i] != nullptr ? find_name(outputs, given[i]) : -1;
        if (place < 0)
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("key column \"%s\" is not a column of the query", given[i] != nullptr ? given[i] : "NULL"),
                    errhint("Choose among %s.", quoted_list(outputs)));
        key[i] = outputs[place];
    }
    return key;
}

// An outer join gives NULL where a domain would forbid it.
ColumnType stored_type(const Plan &plan, ColumnId column) {
    return without_domains(plan.columns[column].type);
}

const char *declaration(ColumnType type) {
    return psprintf("%s%s", type_name(type.oid, type.typmod), collate_clause(type.collation));
}

const char *key_literal(Names key) {
    return psprintf("%s::pg_catalog.text[]", quote_literal_cstr(c_string(printed(text_array(key), TEXTARRAYOID))));
}

void create_table(const RangeVar &name, Oid schema, const Plan &plan, Names key) {
    SqlList columns;
    for (const OutputColumn &output : plan.outputs)
        columns.add("%s %s", quote_identifier(output.name), declaration(stored_type(plan, output.column)));
    const char *schema_name = get_namespace_name_or_temp(schema);
    // create_history takes its columns from this type. With one name for all, two sessions would wait for each other.
    const char *shape = quote_qualified_identifier(schema_name, psprintf("hevo_query_%d", MyProcPid));
    run_sql(psprintf("CREATE TYPE %1$s AS (%2$s); SELECT hevo.create_history(%3$s, %4$s::pg_catalog.regclass, %5$s); "
                     "DROP TYPE %1$s",
                     shape, columns.sql(), quote_literal_cstr(quote_qualified_identifier(schema_name, name.relname)),
                     quote_literal_cstr(shape), key_literal(key)));
}

void remove_all_versions(Oid table) {
    remove_versions(open_history(table, AccessExclusiveLock), "true", BOOLOID, BoolGetDatum(true));
}

void set_key(Oid table, Names key) {
    const History &history = open_history(table, AccessExclusiveLock);
    if (std::equal(key.begin(), key.end(), history.key.begin(), history.key.end(),
                   [&](const char *name, int place) { return same_name(name, history.column_names[place]); }))
        return;
    remove_all_versions(table);
    const Names former = make_array<const char *>(history.key.size());
    for (int i = 0; i < former.size(); i++)
        former[i] = history.column_names[history.key[i]];
    call_privileged("store_derived_key", {ObjectIdGetDatum(table), text_array(key)});
    call_private("index_derived_key", {ObjectIdGetDatum(table), text_array(former)});
}

// For a new query. Columns that keep their names stay.
void reshape_table(Oid table, const Plan &plan, Names outputs, Names key) {
    const History &former = open_history(table, AccessExclusiveLock);
    const Span<int> former_numbers = read_derivation(former).numbers;
    Vector<Target> kept = make_vector<Target>();
    SqlList additions;
    for (const OutputColumn &output : plan.outputs) {
        const auto *name = std::find_if(former.column_names.begin(), former.column_names.end(),
                                        [&](const char *other) { return same_name(other, output.name); });
        if (name != former.column_names.end())
            kept.push({static_cast<int>(name - former.column_names.begin()), output.column});
        else
            additions.add("ADD %s %s", quote_identifier(output.name), declaration(stored_type(plan, output.column)));
    }
    SqlList removals;
    for (const Column &column : former.columns)
        if (std::count(former_numbers.begin(), former_numbers.end(), column.number) > 0 &&
            std::none_of(outputs.begin(), outputs.end(),
                         [&](const char *name) { return same_name(name, column.name); }))
            removals.add("DROP %s", quote_identifier(column.name));

    follow_types(former, kept, plan);
    if (!additions.empty())
        run_sql(psprintf("ALTER TABLE %s %s", former.name, additions.sql()));
    set_key(table, key);
    if (!removals.empty())
        run_sql(psprintf("ALTER TABLE %s %s", former.name, removals.sql()));
}

void store_rule(Oid table, const char *name, List *actions) {
    auto *rule = makeNode(RuleStmt);
    rule->relation = makeRangeVar(get_namespace_name(get_rel_namespace(table)), get_rel_name(table), -1);
    rule->rulename = const_cast<char *>(name);
    rule->event = CMD_DELETE;
    rule->actions = actions;
    rule->replace = true;
    DefineRule(rule, "");
    CommandCounterIncrement();
    Relation relation = table_open(table, NoLock);
    EnableDisableRule(relation, name, RULE_DISABLED);
    table_close(relation, NoLock);
    CommandCounterIncrement();
}

// The query as a rule's action. It goes in a subquery, since a rule has its own uses for the names OLD and NEW, and
// only the plan's outputs are selected from that.
Node *as_action(const Select &select, const Plan &plan) {
    SqlList list;
    SqlList aliases;
    for (const OutputColumn &output : plan.outputs)
        list.add("c%d AS %s", output.place + 1, quote_identifier(output.name));
    for (int place = 0; place < ExecCleanTargetListLength(select.query->targetList); place++)
        aliases.add("c%d", place + 1);
    Node *action = parsed_statement(psprintf("SELECT %s FROM (SELECT) query (%s)", list.sql(), aliases.sql()));
    item<RangeSubselect>(castNode(SelectStmt, action)->fromClause, 0)->subquery = select.written;
    return action;
}

// All that the result of one of PostgreSQL's stable functions, or of a user's immutable one, may depend on.
Datum present_settings() {
    Vector<const char *> settings = make_vector<const char *>();
    for (const char *name : {"TimeZone", "DateStyle", "IntervalStyle", "timezone_abbreviations", "extra_float_digits",
                             "bytea_output", "lc_monetary", "lc_numeric", "lc_time", "default_text_search_config",
                             "xmlbinary", "xmloption", "array_nulls", "quote_all_identifiers"})
        settings.push(psprintf("%s=%s", name, GetConfigOption(name, false, false)));
    // The temporary tables of whoever refreshes must come last.
    SqlList path;
    const List *schemas = fetch_search_path(false);
    for (int i = 0; i < list_length(schemas); i++)
        if (!isAnyTempNamespace(list_nth_oid(schemas, i)))
            path.add("%s", quote_identifier(get_namespace_name(list_nth_oid(schemas, i))));
    path.add("pg_temp");
    settings.push(psprintf("search_path=%s", path.sql()));
    return text_array(settings);
}

void store_derivation(const History &history, const Request &request, Names outputs) {
    PrivateScan former = scan_derivation(history);
    if (former.next() != nullptr)
        former.remove_current();
    former.close();

    const Span<int> numbers = make_array<int>(outputs.size());
    for (int i = 0; i < numbers.size(); i++)
        numbers[i] = history.columns[find_name(history.column_names, outputs[i])].number;
    PrivateRow row("derivations");
    row.set("history", history.id_datum());
    row.set_text("query", request.query);
    row.set("periods", request.periods);
    row.set("settings", present_settings());
    row.set("columns", integer_array(numbers));
    row.insert();
    CacheInvalidateRelcacheByRelid(history.table);
    CommandCounterIncrement();
}

void check_may_replace(Oid table, bool replace) {
    if (!replace || !is_derived(table))
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE), errmsg("relation \"%s\" already exists", get_rel_name(table)),
                errhint(is_derived(table)
                            ? "To give it a new query, pass replace => true. To bring it up to date, call "
                              "hevo.refresh."
                            : "It is not a derived history. Choose another name, or drop it."));
    check_owns(table, "replace its query");
    check_sees_last_refresh(open_history(table, AccessExclusiveLock));
}

} // namespace

Oid declare(const Request &request) {
    const RangeVar *name = makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(request.name)));
    const Oid schema = RangeVarGetCreationNamespace(name);
    Oid table = get_relname_relid(name->relname, schema);
    if (OidIsValid(table))
        check_may_replace(table, request.replace);

    const Select select = parsed_select(request.query, "the query");
    const Vector<Select> periods = parsed_periods(request.periods);
    List *ranges = NIL;
    for (const Select &period : periods)
        ranges = lappend(ranges, period.query);
    const Plan &plan = translate(select.query, ranges);
    check_periods_are_used(periods, plan);
    const Names outputs = output_names(plan);
    const Names key = resolved_key(request.key, outputs);

    if (OidIsValid(table)) {
        check_is_not_own_input(table, plan);
        reshape_table(table, plan, outputs, key);
    } else {
        create_table(*name, schema, plan, key);
        table = get_relname_relid(name->relname, schema);
    }
    List *actions = list_of({as_action(select, plan)});
    for (const Select &period : periods)
        actions = lappend(actions, period.written);
    store_rule(table, kQueryRule, actions);
    guard_tracked_inputs(table, plan);
    store_derivation(open_history(table, AccessExclusiveLock), request, outputs);
    make_stale(table);
    return table;
}

void check_is_not_own_input(Oid table, const Plan &plan) {
    Vector<Oid> reached = make_vector<Oid>();
    for (const Input *input : plan.inputs)
        reached.push(input->history->table);
    for (int i = 0; i < reached.size(); i++) {
        if (reached[i] == table)
            ereport(ERROR, errcode(ERRCODE_INVALID_RECURSION),
                    errmsg("history %s cannot be derived from itself", qualified_name(table)),
                    errhint("Derive the new query under another name."));
        for (const Oid input : inputs_of(reached[i]))
            if (std::count(reached.begin(), reached.end(), input) == 0)
                reached.push(input);
    }
}

void guard_tracked_inputs(Oid table, const Plan &plan) {
    List *actions = NIL;
    for (const Input *input : plan.inputs) {
        SqlList columns;
        for (const int place : input->read_live.list())
            columns.add("h.%s", quote_identifier(input->history->column_names[place]));
        if (input->is_tracked)
            actions = lappend(actions,
                              parsed_statement(psprintf("SELECT %s FROM %s h", columns.sql(), input->history->name)));
    }
    if (actions != NIL || OidIsValid(get_rewrite_oid(table, kInputsRule, true)))
        store_rule(table, kInputsRule, actions);
}

void parse_rule_again(Oid table, const char *name) {
    LockRelationOid(table, AccessExclusiveLock);
    run_as_deriver(table, Derivation{}, [&] {
        with_plan_syntax([&] {
            const Datum sql = OidFunctionCall1(F_PG_GET_RULEDEF_OID, get_rewrite_oid(table, name, false));
            store_rule(table, name, castNode(RuleStmt, parsed_statement(TextDatumGetCString(sql)))->actions);
        });
    });
}

bool has_query(Oid table) {
    return OidIsValid(get_rewrite_oid(table, kQueryRule, true));
}

Span<Oid> all_derived_histories() {
    Vector<Oid> tables = make_vector<Oid>();
    PrivateScan scan("derivations", {});
    while (const PrivateRow *row = scan.next())
        if (const Oid table = find_history(*DatumGetUUIDP(row->get("history"))); OidIsValid(table))
            tables.push(table);
    scan.close();
    return tables;
}

Derivation read_derivation(const History &history) {
    Derivation derivation;
    PrivateScan scan = scan_derivation(history);
    const PrivateRow *row = scan.next();
    if (row == nullptr)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("history %s is not derived", history.name),
                errhint("Only a history that hevo.derive made can be refreshed. Others are loaded."));
    derivation.settings = PointerGetDatum(PG_DETOAST_DATUM_COPY(row->get("settings")));
    derivation.numbers = integers_in(row->get("columns"));
    scan.close();

    const Oid wanted = get_rewrite_oid(history.table, kQueryRule, true);
    Relation table = table_open(history.table, NoLock);
    List *actions = NIL;
    for (const RewriteRule *rule :
         OidIsValid(wanted) ? Span(table->rd_rules->rules, table->rd_rules->numLocks) : Span<RewriteRule *>())
        if (rule->ruleId == wanted)
            actions = copy_of(rule->actions);
    table_close(table, NoLock);
    for (Query *action : items<Query>(actions)) {
        AcquireRewriteLocks(action, true, false);
        if (action->commandType != CMD_SELECT ||
            (action != item<Query>(actions, 0) &&
             (list_length(action->jointree->fromlist) != 1 || !IsA(item(action->jointree->fromlist, 0), RangeTblRef) ||
              action->targetList == NIL)))
            return derivation; // its owner has put another rule in its place
    }
    if (actions != NIL) {
        derivation.query = item<Query>(actions, 0);
        derivation.periods = list_copy_tail(actions, 1);
    }
    return derivation;
}

void run_as_deriver(Oid table, const Derivation &derivation, Work work) {
    Oid caller;
    int restrictions;
    GetUserIdAndSecContext(&caller, &restrictions);
    // An abort restores both.
    SetUserIdAndSecContext(owner_of(table), restrictions | SECURITY_RESTRICTED_OPERATION);
    const int level = NewGUCNestLevel();
    if (derivation.settings != 0)
        ProcessGUCArray(DatumGetArrayTypeP(derivation.settings), PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE);
    // The planner's guesses about rewritten queries are too rough to spend seconds on compiling.
    set_config_option("jit", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    work();
    // As if aborted, so that no SET in the owner's code outlasts the work in another role's session.
    AtEOXact_GUC(false, level);
    SetUserIdAndSecContext(caller, restrictions);
}

Span<const Target> targets_of(const History &history, const Derivation &derivation, const Plan &plan) {
    Vector<Target> targets = make_vector<Target>();
    for (int i = 0; i < std::min(plan.outputs.size(), derivation.numbers.size()); i++)
        for (int place = 0; place < history.columns.size(); place++)
            if (history.columns[place].number == derivation.numbers[i])
                targets.push({place, plan.outputs[i].column});
    return targets;
}

bool follow_types(const History &history, Span<const Target> targets, const Plan &plan) {
    SqlList changes;
    bool loses_values = false;
    for (const Target &target : targets) {
        const Column &column = history.columns[target.place];
        const ColumnType type = stored_type(plan, target.column);
        if (is_same_type(type, column.type))
            continue;
        const ColumnType former = without_domains(column.type);
        const bool keeps_values = holds_all_of(type, former) && prints_alike(type, former);
        loses_values = loses_values || !keeps_values;
        changes.add("ALTER %s TYPE %s%s", quote_identifier(column.name), declaration(type),
                    keeps_values ? "" : " USING NULL");
    }
    if (loses_values)
        remove_all_versions(history.table);
    if (!changes.empty())
        run_sql(psprintf("ALTER TABLE %s %s", history.name, changes.sql()));
    return !changes.empty();
}

void record_refresh(const History &history, LoadId load) {
    PrivateScan scan = scan_derivation(history);
    if (scan.next() != nullptr)
        scan.update_current("last_refresh", Int64GetDatum(load));
    scan.close();
}

void check_sees_last_refresh(const History &history) {
    if (!IsolationUsesXactSnapshot())
        return;
    const ReadView view = ReadView::latest();
    Relation table = table_open(history.table, NoLock);
    PrivateScan scan = scan_derivation(history, view.snapshot());
    if (scan.next() != nullptr) {
        const TransactionId writer = HeapTupleHeaderGetXmin(scan.current()->t_data);
        if (!TransactionIdIsCurrentTransactionId(writer) && XidInMVCCSnapshot(writer, GetTransactionSnapshot()))
            raise_serialization_failure(table);
    }
    scan.close();
    table_close(table, NoLock);
    view.close();
}

} // namespace hevo::derive
