// `parallel_for` on the pool that MindSpore's CPU kernels share.
#include "wheel.h"
// Keep the line above first.
#include "include/utils/thread_pool.h"

namespace opdialect::host {

using mindspore::common::ThreadPool;

size_t thread_count() { return ThreadPool::GetInstance().GetSyncRunThreadNum(); }

void run_tasks(Tasks& tasks, size_t count) {
  std::vector<mindspore::common::Task> queued;
  for (size_t task = 0; task < count; ++task) {
    queued.push_back([&tasks, task] {
      tasks.run(task);
      return mindspore::common::SUCCESS;
    });
  }
  ThreadPool::GetInstance().SyncRun(queued);
}

}  // namespace opdialect::host
