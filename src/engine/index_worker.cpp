#include "engine/index_worker.h"

#include "pg/settings.h"

extern "C" {
#include "catalog/pg_am.h"

PGDLLEXPORT void hevo_index_worker(dsm_segment *segment, shm_toc *contents);
}

namespace hevo {
namespace {

struct Job {
    Oid table;
    alignas(MAXIMUM_ALIGNOF) std::array<char, 256 << 10> queue; // of the new rows' TIDs

    shm_mq *as_queue() { return reinterpret_cast<shm_mq *>(queue.data()); }
};

// The operator classes for arrays, rows and ranges call those of their elements, which may be a user's.
bool has_built_in_operators(Relation index) {
    for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++) {
        const Oid type = index->rd_opcintype[i];
        if (index->rd_opfamily[i] >= FirstNormalObjectId || type >= FirstNormalObjectId ||
            (get_typtype(type) == TYPTYPE_PSEUDO && type != ANYENUMOID))
            return false;
    }
    return true;
}

bool is_plain(const IndexInfo *index, Relation relation) {
    return index->ii_Am == BTREE_AM_OID && index->ii_Expressions == NIL && index->ii_Predicate == NIL &&
           index->ii_ExclusionOps == nullptr && relation->rd_index->indimmediate && has_built_in_operators(relation);
}

void make_entries(Relation relation, shm_mq_handle *queue) {
    EState *executor = CreateExecutorState();
    auto *table = makeNode(ResultRelInfo);
    InitResultRelInfo(table, relation, 0, nullptr, 0);
    ExecOpenIndices(table, false);
    TupleTableSlot *row = table_slot_create(relation, nullptr);

    Size bytes = 0;
    void *message = nullptr;
    while (shm_mq_receive(queue, &bytes, &message, false) == SHM_MQ_SUCCESS)
        for (ItemPointerData &tid :
             Span(static_cast<ItemPointer>(message), static_cast<int>(bytes / sizeof(ItemPointerData)))) {
            CHECK_FOR_INTERRUPTS();
            if (!table_tuple_fetch_row_version(relation, &tid, SnapshotAny, row))
                elog(ERROR, "could not fetch a new row of \"%s\"", RelationGetRelationName(relation));
            compat::index_new_row(table, row, executor);
            ResetPerTupleExprContext(executor);
        }

    ExecDropSingleTupleTableSlot(row);
    ExecCloseIndices(table);
    FreeExecutorState(executor);
}

} // namespace

bool IndexWorker::can_serve(const ResultRelInfo &table) {
    const TriggerDesc *triggers = table.ri_TrigDesc;
    const TupleConstr *constraints = RelationGetDescr(table.ri_RelationDesc)->constr;
    if (triggers != nullptr &&
        (triggers->trig_insert_before_row || triggers->trig_insert_after_row || triggers->trig_insert_new_table))
        return false;
    if (constraints != nullptr && (constraints->num_check > 0 || constraints->has_generated_stored))
        return false;
    for (int i = 0; i < table.ri_NumIndices; i++)
        if (!is_plain(table.ri_IndexRelationInfo[i], table.ri_IndexRelationDescs[i]))
            return false;
    return settings::enable_index_worker && table.ri_NumIndices > 0 && Worker::may_work_on(table.ri_RelationDesc);
}

void IndexWorker::start(Relation table) {
    Job *job = nullptr;
    worker_.start("hevo_index_worker", sizeof(Job), [&](void *place) {
        job = new (place) Job;
        job->table = RelationGetRelid(table);
        shm_mq_set_sender(shm_mq_create(job->queue.data(), job->queue.size()), MyProc);
    });
    if (is_running())
        queue_ = shm_mq_attach(job->as_queue(), worker_.segment(), worker_.handle());
}

void IndexWorker::stop() {
    if (queue_ != nullptr)
        shm_mq_detach(std::exchange(queue_, nullptr));
    worker_.stop();
}

void IndexWorker::add(Span<TupleTableSlot *> rows) {
    const Span<ItemPointerData> tids = make_array<ItemPointerData>(rows.size());
    std::transform(rows.begin(), rows.end(), tids.begin(), [](const TupleTableSlot *row) { return row->tts_tid; });
    if (shm_mq_send(queue_, tids.size() * sizeof(ItemPointerData), tids.begin(), false, true) != SHM_MQ_SUCCESS) {
        stop();
        elog(ERROR, "the worker that makes index entries has gone");
    }
    pfree(tids.begin());
}

} // namespace hevo

void hevo_index_worker(dsm_segment *segment, shm_toc *contents) {
    using namespace hevo;
    Worker::serve(contents, [&](void *place) {
        Job &job = *static_cast<Job *>(place);
        shm_mq_set_receiver(job.as_queue(), MyProc);
        shm_mq_handle *queue = shm_mq_attach(job.as_queue(), segment, nullptr);
        Relation table = table_open(job.table, RowExclusiveLock);
        make_entries(table, queue);
        table_close(table, RowExclusiveLock);
    });
}
