// One thread waits for 400 ms or more in something that is no lock of pthread's.
#include "sleepers.h"

#include <absl/synchronization/mutex.h>
#include <linux/futex.h>
#include <string>
#include <thread>

namespace {
int waiter, filled;

void keep_waiting() {
    await_sleep(&waiter);
    usleep(400000);
}

template <typename Queue> void wait_for_work() {
    std::thread consumer([] {
        announce(&waiter);
        Queue::pop();
    });
    keep_waiting();
    Queue::push();
    consumer.join();
}
} // namespace

#define QUEUE(name)                                                                                                    \
    struct name {                                                                                                      \
        __attribute__((noinline)) static void pop() {                                                                  \
            while (!__atomic_load_n(&filled, __ATOMIC_ACQUIRE))                                                        \
                syscall(SYS_futex, &filled, FUTEX_WAIT_PRIVATE, 0, nullptr);                                           \
        }                                                                                                              \
        __attribute__((noinline)) static void push() {                                                                 \
            __atomic_store_n(&filled, 1, __ATOMIC_RELEASE);                                                            \
            syscall(SYS_futex, &filled, FUTEX_WAKE_PRIVATE, 1);                                                        \
        }                                                                                                              \
    }

QUEUE(plain_queue);
namespace boost {
QUEUE(lockfree_queue);
QUEUE(mutex_queue);
} // namespace boost

static void abseil() {
    static absl::Mutex table_lock;
    table_lock.Lock();
    std::thread reader([] {
        announce(&waiter);
        absl::MutexLock hold(&table_lock);
    });
    keep_waiting();
    table_lock.Unlock();
    reader.join();
}

static void critical() {
    static int is_held;
#pragma omp parallel num_threads(2)
    {
        bool is_first = own_tid() == getpid();
        if (!is_first) {
            while (!__atomic_load_n(&is_held, __ATOMIC_ACQUIRE))
                usleep(1000);
            announce(&waiter);
        }
#pragma omp critical
        if (is_first) {
            __atomic_store_n(&is_held, 1, __ATOMIC_RELEASE);
            keep_waiting();
        }
    }
}

int main(int, char **argv) {
    std::string name = argv[1];
    if (name == "abseil")
        abseil();
    else if (name == "critical")
        critical();
    else if (name == "plain_queue")
        wait_for_work<plain_queue>();
    else if (name == "lockfree_queue")
        wait_for_work<boost::lockfree_queue>();
    else
        wait_for_work<boost::mutex_queue>();
}
