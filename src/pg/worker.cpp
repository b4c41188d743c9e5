#include "pg/worker.h"

namespace hevo {
namespace {

enum Key : uint8 { kJobKey, kUsageKey };

// The worker's, which EXPLAIN and pg_stat_statements count as the statement's.
struct Usage {
    BufferUsage buffers;
    WalUsage wal;
};

Usage &usage_in(shm_toc *contents) {
    return *static_cast<Usage *>(shm_toc_lookup(contents, kUsageKey, false));
}

} // namespace

// A worker cannot report the conflicts that its writes cause under SERIALIZABLE.
bool Worker::may_work_on(Relation table) {
    return max_parallel_maintenance_workers > 0 && !IsolationIsSerializable() && ActiveSnapshotSet() &&
           table->rd_rel->relkind == RELKIND_RELATION && !RelationUsesLocalBuffers(table);
}

void Worker::start(const char *function, Size job_bytes, Callback<void *> describe) {
    EnterParallelMode();
    context_ = CreateParallelContext("hevo_history", function, 1);
    shm_toc_estimate_chunk(&context_->estimator, job_bytes);
    shm_toc_estimate_chunk(&context_->estimator, sizeof(Usage));
    shm_toc_estimate_keys(&context_->estimator, 2);
    InitializeParallelDSM(context_);

    shm_toc_insert(context_->toc, kUsageKey, new (shm_toc_allocate(context_->toc, sizeof(Usage))) Usage{});
    if (context_->seg != nullptr) { // else the server is out of shared memory segments
        void *job = shm_toc_allocate(context_->toc, job_bytes);
        describe(job);
        shm_toc_insert(context_->toc, kJobKey, job);
        LaunchParallelWorkers(context_);
    }
    if (context_->nworkers_launched > 0)
        elog(DEBUG1, "started %s", function);
    else
        stop();
}

void Worker::stop() {
    if (!is_running())
        return;
    wait();
    Usage &usage = usage_in(context_->toc);
    InstrAccumParallelQuery(&usage.buffers, &usage.wal);
    DestroyParallelContext(std::exchange(context_, nullptr));
    ExitParallelMode();
}

void Worker::serve(shm_toc *contents, Callback<void *> work) {
    InstrStartParallelQuery();
    work(shm_toc_lookup(contents, kJobKey, false));
    Usage &usage = usage_in(contents);
    InstrEndParallelQuery(&usage.buffers, &usage.wal);
}

} // namespace hevo
