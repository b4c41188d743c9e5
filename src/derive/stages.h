// Running the SQL that a plan becomes. A stage is a result that is kept for later queries, which read it by name and
// are planned with its true size.
#pragma once

#include "derive/plan.h"
#include "pg/guard.h"
#include "pg/progress.h"
#include "pg/sql_text.h"

extern "C" {
#include "utils/queryenvironment.h"
}

namespace hevo::derive {

// Runs the work under the settings with which all of a plan's text is printed and parsed.
void with_plan_syntax(Work work);

// The name of a column in a select list. In an expression, $7 finds the column that has this name.
const char *name_of(ColumnId column);
void add_names(SqlList &list, ColumnSet columns);

const char *collate_clause(Oid collation); // empty for none
const char *operator_name(Oid oid);        // OPERATOR(pg_catalog.=)
const char *time_literal(Time time);

struct Stage {
    const char *name;
    TupleDesc layout;
    Tuplestorestate *rows;

    int64 count() const { return tuplestore_tuple_count(rows); }
    const char *sql() const { return psprintf("TABLE %s", name); }
};

class RowReceiver {
public:
    virtual void begin(TupleDesc /*layout*/) {}
    virtual void receive(TupleTableSlot &row) = 0;

protected:
    ~RowReceiver() = default;
};

class Stages {
public:
    explicit Stages(Progress &progress) : progress_(progress) {}

    // These read with the active snapshot.
    void run(const char *sql, RowReceiver &receiver, bool in_parallel = true);
    void each_row(const char *sql, Callback<TupleTableSlot &> visit); // in the query's own order
    const Stage &keep(const char *sql);

    // The caller fills it before any query reads it.
    Stage &add(TupleDesc layout);
    const char *new_name(const char *prefix) { return psprintf("%s_%d", prefix, ++names_); }
    // For queries that read whole tables. The planner takes too few rows to pass the conditions on periods, and a
    // nested loop that it chooses for that reason would be quadratic.
    void avoid_nested_loops() { avoids_nested_loops_ = true; }
    void close();

private:
    QueryEnvironment *environment() const;
    PlannedStmt *planned(const char *sql, QueryEnvironment *stages, bool in_parallel) const;

    Progress &progress_;
    MemoryContext context_ = CurrentMemoryContext;
    ResourceOwner owner_ = CurrentResourceOwner;
    Vector<Stage *> stages_ = make_vector<Stage *>();
    int names_ = 0;
    bool avoids_nested_loops_ = false;
};

} // namespace hevo::derive
