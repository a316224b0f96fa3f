// A pool does a few small jobs at the start, and then has nothing to do. A flusher wakes on a timed condition, and
// the main thread waits for the signal to stop.
// kind: none
// stop: 2
#include "../corpus.h"
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <vector>

static std::mutex mutex;
static std::condition_variable queued, closing;
static int pending, dirty;
static bool closed;

NOINLINE static void run_jobs() {
    for (;;) {
        std::unique_lock<std::mutex> hold(mutex);
        queued.wait(hold, [] { return pending || closed; });
        if (closed)
            return;
        pending--;
        dirty++;
        hold.unlock();
        COMPUTE_MS(0.3);
    }
}

NOINLINE static void flush_periodically() {
    std::unique_lock<std::mutex> hold(mutex);
    while (!closing.wait_for(hold, std::chrono::milliseconds(250), [] { return closed; }))
        dirty = 0;
}

NOINLINE static void submit() {
    std::lock_guard<std::mutex> hold(mutex);
    pending++;
    queued.notify_one();
}

NOINLINE static void shut_down() {
    std::lock_guard<std::mutex> hold(mutex);
    closed = true;
    queued.notify_all();
    closing.notify_all();
}

int main() {
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop, nullptr);
    std::vector<std::thread> threads(6);
    for (auto &thread : threads)
        thread = std::thread(run_jobs);
    threads.emplace_back(flush_periodically);
    for (int job = 0; job < 40; job++) {
        submit();
        SLEEP_MS(5);
    }
    int number;
    sigwait(&stop, &number);
    shut_down();
    for (auto &thread : threads)
        thread.join();
}
