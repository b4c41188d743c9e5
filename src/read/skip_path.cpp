#include "read/skip_path.h"

#include "engine/skip_scan.h"
#include "pg/settings.h"
#include "read/search.h"
#include "read/skip_node.h"
#include "read/travel.h"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/prep.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/selfuncs.h"
}

namespace hevo {
namespace {

set_rel_pathlist_hook_type earlier_hook = nullptr;

Oid table_of(PlannerInfo *root, const RelOptInfo &table) {
    return planner_rt_fetch(table.relid, root)->relid;
}

// The node gives virtual rows, which have no transaction ids. Nor can it lock rows, or fetch one again, as a statement
// does with each table of its join once it has waited for a row.
bool can_serve(PlannerInfo *root, const RelOptInfo &table) {
    const RangeTblEntry *entry = planner_rt_fetch(table.relid, root);
    if (entry->tablesample != nullptr || entry->rellockmode != AccessShareLock ||
        get_plan_rowmark(root->rowMarks, table.relid) != nullptr)
        return false;
    Bitmapset *columns = nullptr;
    pull_varattnos(as_node(table.reltarget->exprs), table.relid, &columns);
    for (const List *conditions : {table.baserestrictinfo, table.joininfo})
        for (const RestrictInfo *condition : items<RestrictInfo>(conditions))
            pull_varattnos(as_node(condition->clause), table.relid, &columns);
    for (const int column : {MinTransactionIdAttributeNumber, MinCommandIdAttributeNumber,
                             MaxTransactionIdAttributeNumber, MaxCommandIdAttributeNumber})
        if (bms_is_member(column - FirstLowInvalidHeapAttributeNumber, columns))
            return false;
    return true;
}

bool names_one_record(const IndexOptInfo &index, const Search &search) {
    return list_length(search.values) == index.nkeycolumns - 1;
}

bool has_executor_parameter(Node *node, void *context) {
    if (node != nullptr && IsA(node, Param))
        return castNode(Param, node)->paramkind == PARAM_EXEC;
    return compat::walk_expression(node, has_executor_parameter, context);
}

// Whether a value comes from the row of another table, or of an outer query.
bool takes_key_from_rows(const Search &search) {
    return contain_var_clause(as_node(search.values)) || has_executor_parameter(as_node(search.values), nullptr);
}

std::optional<Time> estimate_bound(PlannerInfo *root, Node *bound, Time if_null) {
    Node *estimate = estimate_expression_value(root, bound);
    if (!IsA(estimate, Const))
        return std::nullopt;
    const Const *value = castNode(Const, estimate);
    return value->constisnull ? if_null : DatumGetTimestamp(value->constvalue);
}

// Of the versions, those that begin within the search.
double share_begun(PlannerInfo *root, const IndexOptInfo &index, const Search &search) {
    if (search.until == nullptr)
        return 0;
    const std::optional<Time> since = estimate_bound(root, search.since, kDawn);
    const std::optional<Time> until = estimate_bound(root, search.until, kNever);
    const auto column = static_cast<AttrNumber>(index.indexkeys[index.nkeycolumns - 1]);
    return since && until ? share_between(table_of(root, *index.rel), column, *since, *until) : DEFAULT_INEQ_SEL;
}

// As for an index scan: the rows of the smallest table that gives it values.
double times_repeated(PlannerInfo *root, const Path &path) {
    std::optional<double> least;
    for (int id = -1; (id = bms_next_member(PATH_REQ_OUTER(&path), id)) >= 0;)
        if (const RelOptInfo *outer = id < root->simple_rel_array_size ? root->simple_rel_array[id] : nullptr)
            least = std::min(least.value_or(outer->rows), outer->rows);
    return std::max(least.value_or(1), 1.0);
}

void estimate_cost(PlannerInfo *root, const IndexOptInfo &index, const Search &search, double versions_per_record,
                   Path &path) {
    const RelOptInfo &table = *index.rel;
    const bool is_lookup = names_one_record(index, search);
    const double versions =
        is_lookup ? versions_per_record
                  : table.tuples * clauselist_selectivity(root, search.equalities, static_cast<int>(table.relid),
                                                          JOIN_INNER, nullptr);
    const double records = clamp_row_est(versions / versions_per_record);
    const double rows = records + versions * share_begun(root, index, search);

    // Leaves are read in order, and the versions of one time were mostly written together. A lookup has neither.
    const Cost page_cost = is_lookup ? (seq_page_cost + random_page_cost) / 2 : seq_page_cost;
    const double loops = times_repeated(root, path);
    const double leaves = is_lookup ? 1 : std::min(2 * records, index.pages * versions / std::max(table.tuples, 1.0));
    const double pages = index_pages_fetched(leaves * loops, index.pages, index.pages, root) +
                         index_pages_fetched(rows * loops, table.pages, index.pages, root);

    // PostgreSQL's own charge for each page that a search of a B-tree goes through.
    const Cost search_cost = 50 * cpu_operator_cost;
    QualCost conditions = table.baserestrictcost;
    if (path.param_info != nullptr) {
        QualCost of_join;
        cost_qual_eval(&of_join, path.param_info->ppi_clauses, root);
        conditions = {conditions.startup + of_join.startup, conditions.per_tuple + of_join.per_tuple};
    }
    path.rows = path.param_info != nullptr ? std::min(path.param_info->ppi_rows, clamp_row_est(rows)) : table.rows;
    path.startup_cost = (index.tree_height + 1) * search_cost + conditions.startup + path.pathtarget->cost.startup;
    path.total_cost = path.startup_cost + pages * page_cost / loops + (is_lookup ? 0 : 2 * records * search_cost) +
                      rows * (cpu_index_tuple_cost + cpu_tuple_cost + conditions.per_tuple) +
                      path.rows * path.pathtarget->cost.per_tuple;
}

// How many versions a record must have for a skip scan to be offered. The planner does not divide the pages of a
// parallel scan among its workers, and so would prefer a skip scan that is only faster than one process.
double fewest_worth_skipping(const RelOptInfo &table, const Search &search) {
    constexpr double kVersionsReadInOneSkip = 15;
    if (search.values != NIL || table.partial_pathlist == NIL)
        return 2;
    return kVersionsReadInOneSkip * (item<Path>(table.partial_pathlist, 0)->parallel_workers + 1);
}

// The conditions may have been translated for a partition since the path was made, so they are searched again.
Plan *make_plan(PlannerInfo *root, RelOptInfo *table, CustomPath * /*path*/, List *targets, List *conditions,
                List * /*children*/) {
    const IndexOptInfo *index = find_version_index(*table, table_of(root, *table));
    const std::optional<Search> search = index != nullptr ? Search::among(root, *index, conditions) : std::nullopt;
    if (!search)
        elog(ERROR, "a skip scan has lost its conditions");
    return make_skip_node(*index, *search, targets, extract_actual_clauses(conditions, false));
}

const CustomPathMethods kPathMethods{kSkipNodeName, make_plan, nullptr};

void consider(PlannerInfo *root, IndexOptInfo &index, ParamPathInfo *parameters) {
    RelOptInfo *table = index.rel;
    const std::optional<Search> search = Search::among(
        root, index, list_concat_copy(table->baserestrictinfo, parameters != nullptr ? parameters->ppi_clauses : NIL));
    if (!search)
        return;
    // A single lookup mostly gains too little to be worth a plan that users do not know. But an application that
    // travels counts on one descent, even for a record with far more versions than the statistics tell.
    const bool is_single_lookup = names_one_record(index, *search) && !takes_key_from_rows(*search);
    if ((is_single_lookup && !is_travelling()) || !is_key_of_history(index, table_of(root, *table)) ||
        !can_serve(root, *table))
        return;

    Relation opened = index_open(index.indexoid, NoLock);
    const std::optional<double> versions = versions_per_record(opened);
    index_close(opened, NoLock);
    if (is_single_lookup && parameters == nullptr)
        table->pathlist = table->partial_pathlist = NIL;
    else if (versions ? *versions < fewest_worth_skipping(*table, *search) : !names_one_record(index, *search))
        return;

    CustomPath *custom = makeNode(CustomPath);
    custom->methods = &kPathMethods;
    custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
    Path &path = custom->path;
    path.pathtype = T_CustomScan;
    path.parent = table;
    path.pathtarget = table->reltarget;
    path.param_info = parameters;
    path.parallel_safe = table->consider_parallel;
    path.pathkeys = truncate_useless_pathkeys(root, table, build_index_pathkeys(root, &index, ForwardScanDirection));
    estimate_cost(root, index, *search, versions.value_or(1), path);
    add_path(table, &path);
}

void add_skip_paths(PlannerInfo *root, RelOptInfo *table, Index number, RangeTblEntry *entry) {
    if (earlier_hook != nullptr)
        earlier_hook(root, table, number, entry);
    if (!settings::enable_skip_scan || !enable_indexscan || table->indexlist == NIL || entry->inh ||
        IS_DUMMY_REL(table))
        return;
    IndexOptInfo *index = find_version_index(*table, entry->relid);
    if (index == nullptr)
        return;
    if (bms_is_empty(table->lateral_relids))
        consider(root, *index, nullptr);
    // The paths for index scans have already found each useful set of other tables to take values from.
    for (ParamPathInfo *parameters : items<ParamPathInfo>(table->ppilist))
        consider(root, *index, parameters);
}

} // namespace

void install_skip_paths() {
    register_skip_node();
    earlier_hook = std::exchange(set_rel_pathlist_hook, add_skip_paths);
}

} // namespace hevo
