// One parallel worker, and a queue of messages to it or from it.
//
// While it runs, its leader is in parallel mode, so may insert and read, but neither update nor delete.
#pragma once

#include "pg/callback.h"
#include "pg/memory.h"

extern "C" {
#include "access/parallel.h"
#include "executor/instrument.h"
#include "storage/shm_mq.h"
}

namespace hevo {

class Worker {
public:
    enum class Flow : uint8 { ToWorker, FromWorker };

    // Whether the settings, the transaction and the table allow one.
    static bool may_work_on(Relation table);

    // `describe` fills in the job, which both sides share. The server may have no worker to spare.
    void start(const char *function, Flow flow, Size job_bytes, Callback<void *> describe);
    bool is_started() const { return context_ != nullptr; }
    shm_mq_handle *queue() const { return queue_; } // nullptr if there is no worker
    dsm_segment *segment() const { return context_->seg; }
    // Waits for the worker, and raises any error that it met.
    void wait();
    // The same, and frees the job.
    void stop();

    // For the worker's own function. `work` gets the job and the queue.
    static void serve(dsm_segment *segment, shm_toc *contents, Flow flow, Callback<void *, shm_mq_handle *> work);

private:
    ParallelContext *context_ = nullptr;
    shm_mq_handle *queue_ = nullptr;
};

} // namespace hevo
