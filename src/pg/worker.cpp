#include "pg/worker.h"

namespace hevo {
namespace {

enum Key : uint8 { kJobKey, kQueueKey, kUsageKey };
constexpr Size kQueueBytes = 256 << 10;

// The worker's, which EXPLAIN and pg_stat_statements count as the statement's.
struct Usage {
    BufferUsage buffers;
    WalUsage wal;
};

Usage &usage_in(shm_toc *contents) {
    return *static_cast<Usage *>(shm_toc_lookup(contents, kUsageKey, false));
}

void take_end(shm_mq *queue, bool sends) {
    (sends ? shm_mq_set_sender : shm_mq_set_receiver)(queue, MyProc);
}

} // namespace

// A worker cannot report the conflicts that its writes cause under SERIALIZABLE.
bool Worker::may_work_on(Relation table) {
    return max_parallel_maintenance_workers > 0 && !IsolationIsSerializable() && ActiveSnapshotSet() &&
           table->rd_rel->relkind == RELKIND_RELATION && !RelationUsesLocalBuffers(table);
}

void Worker::start(const char *function, Flow flow, Size job_bytes, Callback<void *> describe) {
    EnterParallelMode();
    context_ = CreateParallelContext("hevo_history", function, 1);
    shm_toc_estimate_chunk(&context_->estimator, job_bytes);
    shm_toc_estimate_chunk(&context_->estimator, kQueueBytes);
    shm_toc_estimate_chunk(&context_->estimator, sizeof(Usage));
    shm_toc_estimate_keys(&context_->estimator, 3);
    InitializeParallelDSM(context_);

    void *job = shm_toc_allocate(context_->toc, job_bytes);
    describe(job);
    shm_toc_insert(context_->toc, kJobKey, job);
    shm_mq *queue = shm_mq_create(shm_toc_allocate(context_->toc, kQueueBytes), kQueueBytes);
    take_end(queue, flow == Flow::ToWorker);
    shm_toc_insert(context_->toc, kQueueKey, queue);
    shm_toc_insert(context_->toc, kUsageKey, new (shm_toc_allocate(context_->toc, sizeof(Usage))) Usage{});
    LaunchParallelWorkers(context_);
    if (context_->nworkers_launched > 0)
        queue_ = shm_mq_attach(queue, context_->seg, context_->worker[0].bgwhandle);
}

void Worker::wait() {
    if (queue_ == nullptr)
        return;
    shm_mq_detach(std::exchange(queue_, nullptr));
    WaitForParallelWorkersToFinish(context_);
    Usage &usage = usage_in(context_->toc);
    InstrAccumParallelQuery(&usage.buffers, &usage.wal);
}

void Worker::stop() {
    if (!is_started())
        return;
    wait();
    DestroyParallelContext(std::exchange(context_, nullptr));
    ExitParallelMode();
}

void Worker::serve(dsm_segment *segment, shm_toc *contents, Flow flow, Callback<void *, shm_mq_handle *> work) {
    auto *queue = static_cast<shm_mq *>(shm_toc_lookup(contents, kQueueKey, false));
    take_end(queue, flow == Flow::FromWorker);
    InstrStartParallelQuery();
    work(shm_toc_lookup(contents, kJobKey, false), shm_mq_attach(queue, segment, nullptr));
    Usage &usage = usage_in(contents);
    InstrEndParallelQuery(&usage.buffers, &usage.wal);
}

} // namespace hevo
