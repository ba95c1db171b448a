// NumPy has no threads of its own. Ours last for one loop, so a process may fork at any other time.
#include <sched.h>

#include <cstdlib>
#include <system_error>
#include <thread>

#include "opdialect/host.h"

namespace opdialect::host {

size_t thread_count() {
  const char* chosen = std::getenv("OMP_NUM_THREADS");
  if (const int count = chosen ? std::atoi(chosen) : 0; count > 0) return count;
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void run_tasks(Tasks& tasks, size_t count) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (size_t task = 1; task < count; ++task) {
    try {
      threads.emplace_back([&tasks, task] { tasks.run(task); });
    } catch (const std::system_error&) {
      tasks.run(task);  // The system has no more threads to give.
    }
  }
  tasks.run(0);
  for (std::thread& thread : threads) thread.join();
}

}  // namespace opdialect::host
