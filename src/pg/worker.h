// One parallel worker.
//
// While it runs, its leader is in parallel mode, so may insert and read, but neither update nor delete.
#pragma once

#include "pg/guard.h"
#include "pg/memory.h"

extern "C" {
#include "access/parallel.h"
#include "executor/instrument.h"
}

namespace hevo {

class Worker {
public:
    // Whether the server's settings, the transaction and the table allow one.
    static bool may_work_on(Relation table);

    // `describe` fills in the job, which both sides share. Does nothing if the server has no worker to spare.
    void start(const char *function, Size job_bytes, Callback<void *> describe);
    bool is_running() const { return context_ != nullptr; }
    dsm_segment *segment() const { return context_->seg; }
    BackgroundWorkerHandle *handle() const { return context_->worker[0].bgwhandle; }
    // Waits for the worker, and raises any error that it met.
    void wait() { WaitForParallelWorkersToFinish(context_); }
    // The same, and frees the job.
    void stop();

    // For the worker's own function. `work` gets the job.
    static void serve(shm_toc *contents, Callback<void *> work);

private:
    ParallelContext *context_ = nullptr;
};

} // namespace hevo
