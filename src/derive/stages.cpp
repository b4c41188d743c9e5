#include "derive/stages.h"

#include "pg/nodes.h"
#include "pg/text.h"

extern "C" {
#include "catalog/pg_operator.h"
#include "parser/parse_expr.h"
#include "tcop/tcopprot.h"
#include "utils/ruleutils.h"
}

namespace hevo::derive {

void with_plan_syntax(Work work) {
    const int level = NewGUCNestLevel(); // an abort restores these too
    for (const auto &[name, value] : {std::pair{"search_path", "pg_catalog, pg_temp"},
                                      {"standard_conforming_strings", "on"},
                                      {"transform_null_equals", "off"},
                                      {"array_nulls", "on"},
                                      {"xmloption", "content"}})
        set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    with_default_formats(work);
    AtEOXact_GUC(true, level);
}

const char *name_of(ColumnId column) {
    return psprintf("__c%d", column);
}

void add_names(SqlList &list, ColumnSet columns) {
    for (const ColumnId column : columns.list())
        list.add("%s", name_of(column));
}

const char *collate_clause(Oid collation) {
    return OidIsValid(collation) ? psprintf(" COLLATE %s", generate_collation_name(collation)) : "";
}

const char *operator_name(Oid oid) {
    HeapTuple row = SearchSysCache1(OPEROID, ObjectIdGetDatum(oid));
    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for operator %u", oid);
    const auto *definition = reinterpret_cast<Form_pg_operator>(GETSTRUCT(row));
    const char *name = psprintf("OPERATOR(%s.%s)", quote_identifier(get_namespace_name(definition->oprnamespace)),
                                NameStr(definition->oprname));
    ReleaseSysCache(row);
    return name;
}

const char *time_literal(Time time) {
    return psprintf("timestamptz '%s'", c_string(printed(TimestampTzGetDatum(time), TIMESTAMPTZOID)));
}

namespace {

Node *find_column(ParseState *parser, ParamRef *parameter) {
    auto *reference = makeNode(ColumnRef);
    reference->fields = list_of({makeString(const_cast<char *>(name_of(parameter->number)))});
    reference->location = -1;
    return transformExpr(parser, as_node(reference), parser->p_expr_kind);
}

Query *analyzed(const char *sql, QueryEnvironment *environment) {
    Query *query = nullptr;
    with_plan_syntax([&] {
        const auto set_up = [](ParseState *parser, void * /*unused*/) { parser->p_paramref_hook = find_column; };
        query = item<Query>(
            pg_analyze_and_rewrite_withcb(item<RawStmt>(pg_parse_query(sql), 0), sql, set_up, nullptr, environment), 0);
    });
    return query;
}

struct Destination {
    DestReceiver base;
    RowReceiver *receiver;
    Progress *progress;
    MemoryContext context;

    static Destination &of(DestReceiver *self) { return *reinterpret_cast<Destination *>(self); }
    static void start(DestReceiver *self, int /*operation*/, TupleDesc layout) {
        in_context(of(self).context, [&] { of(self).receiver->begin(layout); });
    }
    static bool receive(TupleTableSlot *row, DestReceiver *self) {
        of(self).receiver->receive(*row);
        of(self).progress->count_row();
        return true;
    }
    static void ignore(DestReceiver * /*self*/) {}
};

} // namespace

QueryEnvironment *Stages::environment() const {
    QueryEnvironment *environment = create_queryEnv();
    for (const Stage *stage : stages_) {
        auto *relation = make<EphemeralNamedRelationData>();
        relation->md = {const_cast<char *>(stage->name), InvalidOid, stage->layout, ENR_NAMED_TUPLESTORE,
                        static_cast<double>(stage->count())};
        relation->reldata = stage->rows;
        register_ENR(environment, relation);
    }
    return environment;
}

PlannedStmt *Stages::planned(const char *sql, QueryEnvironment *stages, bool in_parallel) const {
    const int level = NewGUCNestLevel(); // an abort restores it too
    if (avoids_nested_loops_)
        set_config_option("enable_nestloop", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    PlannedStmt *plan = pg_plan_query(analyzed(sql, stages), sql, in_parallel ? CURSOR_OPT_PARALLEL_OK : 0, nullptr);
    AtEOXact_GUC(true, level);
    return plan;
}

void Stages::run(const char *sql, RowReceiver &receiver, bool in_parallel) {
    const TimestampTz start = GetCurrentTimestamp();
    Destination destination{
        {Destination::receive, Destination::start, Destination::ignore, Destination::ignore, DestTuplestore},
        &receiver,
        &progress_,
        CurrentMemoryContext};
    MemoryContext context = new_context("hevo stage");
    in_context(context, [&] {
        QueryEnvironment *stages = environment();
        PlannedStmt *plan = planned(sql, stages, in_parallel);
        QueryDesc *query =
            CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot, &destination.base, nullptr, stages, 0);
        ExecutorStart(query, 0);
        compat::run_to_end(query);
        ereport(DEBUG2, errmsg_internal("%lld rows in %ld ms: %s", static_cast<long long>(query->estate->es_processed),
                                        TimestampDifferenceMilliseconds(start, GetCurrentTimestamp()), sql));
        ExecutorFinish(query);
        ExecutorEnd(query);
        FreeQueryDesc(query);
    });
    MemoryContextDelete(context);
}

void Stages::each_row(const char *sql, Callback<TupleTableSlot &> visit) {
    struct Visitor final : RowReceiver {
        Callback<TupleTableSlot &> *visit = nullptr;

        void receive(TupleTableSlot &row) override {
            slot_getallattrs(&row);
            (*visit)(row);
        }
    } visitor;
    visitor.visit = &visit;
    run(sql, visitor, false);
}

const Stage &Stages::keep(const char *sql) {
    struct Keeper final : RowReceiver {
        Stages *stages = nullptr;
        Stage *stage = nullptr;

        void begin(TupleDesc layout) override { stage = &stages->add(layout); }
        void receive(TupleTableSlot &row) override { tuplestore_puttupleslot(stage->rows, &row); }
    } keeper;
    keeper.stages = this;
    run(sql, keeper);
    return *keeper.stage;
}

Stage &Stages::add(TupleDesc layout) {
    return *in_context(context_, [&] {
        // Its file must outlast a subtransaction in which it is made.
        ResourceOwner present = std::exchange(CurrentResourceOwner, owner_);
        Tuplestorestate *rows = tuplestore_begin_heap(false, false, work_mem);
        CurrentResourceOwner = present;
        return stages_.push(make<Stage>(Stage{new_name("stage"), CreateTupleDescCopy(layout), rows}));
    });
}

void Stages::close() {
    for (const Stage *stage : stages_)
        tuplestore_end(stage->rows);
    stages_.shrink(0);
}

} // namespace hevo::derive
